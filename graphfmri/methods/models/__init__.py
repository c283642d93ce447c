"""One module for each model, with its options and exact shortcuts. Read `models/model.py` first."""
