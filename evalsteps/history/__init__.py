"""Past runs: recording them, listing them, and finding the one to compare with."""
