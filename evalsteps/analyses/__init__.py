"""What a run works out besides its metrics: curves, advice on money, drift, and notes on likely mistakes."""
