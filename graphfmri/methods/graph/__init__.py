"""Graph: from samples and the `graph` options to weights."""
