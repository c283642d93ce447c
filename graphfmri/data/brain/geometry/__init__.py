"""Pure functions on volumes and surfaces: their grids, labels and region averages."""
