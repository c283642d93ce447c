"""Pure functions on graphs and on signals over them."""
