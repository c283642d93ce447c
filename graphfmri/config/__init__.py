"""The config: its schema, loading with line numbers, and expansion into variants."""
