"""File formats: each reader turns one file into text cells or numbers."""
