"""Scores as tables fit for a paper."""
