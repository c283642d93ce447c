"""The numerical algorithms behind the models, which know nothing of folds or options."""
