"""Designs, splits and the fold loop."""
