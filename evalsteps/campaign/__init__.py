"""Prices, policies and budgets, and advice on them."""
