"""The route of every model: each fold on its own, from its features or their Gram matrix."""
