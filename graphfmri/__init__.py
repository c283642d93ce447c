"""Decode brain states from connectivity graphs and graph wavelets."""

__version__ = "0.1.0"
