"""Cross-validation: the design of folds and permutations, and the two routes through them.

`crossval.cross_validate` takes `Arm`s, hands their folds to the `exact` or the `iterative` route,
and returns a `FoldOutcome` for each. Both routes end in `deciding.decide`.
"""
