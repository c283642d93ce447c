"""Pure functions on arrays. They know no config, no file and no study."""
