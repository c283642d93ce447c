"""From predictions to scores, intervals, tests and maps.

Scores, as `docs/statistics.md` describes them, are built in this order:

- `pooled_folds` joins the test rows of the folds, and `metrics` scores them.
- `guessing` says what a model that knows nothing would score on the same rows.
- `scores` adds standard errors, by way of `estimates`, and `intervals` shapes the intervals.
- `comparisons` tests the paired difference of two scores, as `added_value` does for those without
  and with the features.
- `p_values` has the permutation tests.
- `entry` scores one row of the results, and `summary` adds the tests between the rows. `chance` and
  `breakdown` then read them.

The tests of features, as in `docs/explain.md`, go from `contrasts` (the linear model) through
`robust_t` (its t and nulls) to `effects` (the corrections). `null_tally` sums up the draws, with
`connected_sets` and `feature_places`. `relevance` and `graph_fit` only describe, and test nothing
about the target.
"""
