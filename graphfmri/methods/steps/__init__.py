"""What is fitted in a fold before the model."""
