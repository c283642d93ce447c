"""Pure functions on series of shape (n_volumes, n_regions)."""
