"""Batches become summaries, summaries merge, and every figure is a function of the merged summary."""
