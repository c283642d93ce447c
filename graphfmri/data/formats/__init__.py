"""One file format each. They know no config and no study."""
