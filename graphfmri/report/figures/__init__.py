"""Figures for one column of a journal."""
