"""`evalsteps init`: from a file's columns to a config that runs on it."""
