"""What a recurring audit adds: time windows, late labels, drift, a history and alerts."""
