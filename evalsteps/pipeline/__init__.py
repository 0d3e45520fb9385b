"""The steps of a run in order: inputs, validating, measuring, judging, and what follows a verdict."""
