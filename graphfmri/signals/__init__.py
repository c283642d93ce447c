"""Pure functions on series and label volumes."""
