"""Atlases, regions and their names."""
