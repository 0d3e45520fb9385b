"""What must agree across a config's sections. It is checked before any data is read."""
