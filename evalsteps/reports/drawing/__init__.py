"""What sections are made of: charts, tables, rounded figures and shortened labels."""
