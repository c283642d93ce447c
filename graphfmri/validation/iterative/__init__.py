"""Ridge for studies too large for a Gram matrix."""
