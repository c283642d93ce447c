"""The rows of `make benchmark`, by topic. Each module ends with its `CASES`."""
