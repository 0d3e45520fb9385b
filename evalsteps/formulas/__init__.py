"""Formulas: Python expressions over one row's columns, parsed and never executed."""
