"""Telling people of a result, once, on each of their channels."""
