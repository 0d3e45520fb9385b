"""What a cell's text or bytes mean, whichever reader it came from."""
