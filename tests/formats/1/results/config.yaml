name: simulated
seed: 0
dataset:
  source: simulated_blocks
  target: null
  problem: null
  positive: null
  subject: null
  where: {}
  tr: 1.1
  regions: 6
  kind: null
  variable: null
  combine: null
  min_volumes: null
  length: match
  window: null
  events:
    column: trial_type
    lag: 5.0
    gaps: null
    unit: run
  denoise: null
  subjects: 6
  effect: 1.0
graph:
  method: correlation
  data: null
  subband: null
  wavelet: sym4
  boundary: reflect
  negative: keep
  semi_local: false
  threshold: null
  density: null
  knn: null
  binary: false
  shuffles: 0
  shrinkage: 0.0
features:
- method: direct
- method: logarithm
  shrinkage: 0.5
model:
  method: ridge
  covariates: []
  categorical: []
  scale: null
  select: null
  pca: null
  alpha: auto
cv:
  method: kfold
  inner: 5
  holdout: {}
  group: null
  within_subject: false
  folds: 3
  repeats: 1
exclude: []
baseline:
  features: direct
permutations: 9
over: {}
selected: true
report: false
table:
  rows: []
  columns: []
  metrics: []
