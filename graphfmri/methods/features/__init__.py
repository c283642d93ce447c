"""Features: one module for each method, with its options, its steps and its literature."""
