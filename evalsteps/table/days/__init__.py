"""The day of each row, the window of days that is judged, and the gaps in the feed."""
