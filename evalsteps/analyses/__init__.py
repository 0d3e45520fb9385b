"""What a run works out besides its metrics: curves, drift, estimates, causes, the data's age, notes and doubts."""
