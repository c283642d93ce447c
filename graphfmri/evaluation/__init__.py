"""Cross-validation: splits, the fold loop, metrics and statistics."""
