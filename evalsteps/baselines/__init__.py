"""The ways to do without a model."""
