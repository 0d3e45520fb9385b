"""Retention campaigns, on top of the engine: advice on whom to treat, the list, and trials that measure the effect."""
