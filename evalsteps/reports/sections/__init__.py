"""What each section of a report says, whichever format then lays it out."""
