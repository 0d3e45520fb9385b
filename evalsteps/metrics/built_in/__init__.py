"""The declarations of the built-in metrics, a module for each family."""
