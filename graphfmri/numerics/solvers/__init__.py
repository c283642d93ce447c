"""The inner loops of models."""
