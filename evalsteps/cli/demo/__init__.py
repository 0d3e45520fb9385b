"""`evalsteps demo`: the examples that it writes."""
