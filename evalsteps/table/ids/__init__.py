"""Ids and join keys: how they are compared, whether they repeat, and the join of late labels."""
