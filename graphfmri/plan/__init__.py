"""From a config to arms that are known to fit their data."""
