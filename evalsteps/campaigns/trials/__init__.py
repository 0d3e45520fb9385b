"""Randomised campaigns: their arms, their design, and the weights that let control rows stand for others."""
