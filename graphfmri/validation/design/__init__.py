"""Who is tested when: folds, permutations, and the nuisances that are tied to the target."""
