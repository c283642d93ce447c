"""One module for each model, with its options and its exact shortcuts. `model.py` comes first."""
