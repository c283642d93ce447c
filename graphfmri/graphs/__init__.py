"""Graph: estimators, sparsifiers and Laplacians."""
