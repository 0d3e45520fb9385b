"""Excel and ODS."""
