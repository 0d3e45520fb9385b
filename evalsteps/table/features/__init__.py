"""The columns that drift and explain look at: whether each holds numbers, days or categories, and its bins."""
