"""What is fitted in a fold before the model. Read `step.py` first, and then `fold_view.py`."""
