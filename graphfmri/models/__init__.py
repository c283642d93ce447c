"""Estimators, and the exact shortcuts that share work across a fold."""
