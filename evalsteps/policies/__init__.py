"""How a model's outputs become decisions, and what those cost. They are the engine's sides, fits and prices."""
