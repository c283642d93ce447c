name: simulated
seed: 0
dataset:
  source: simulated_smooth
  target: y
  problem: null
  positive: null
  subject: null
  missing: null
  site: null
  nuisance: auto
  where: {}
  recode: {}
  rename: {}
  drop_regions: []
  tr: null
  regions: null
  kind: null
  variable: null
  combine: null
  min_volumes: null
  length: match
  window: null
  events: null
  denoise: null
  nodes: 20
  samples: 40
  draws: 1
  edge_probability: 0.1
  noise: 0.1
graph:
  method: dataset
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
  shuffles: 2
features:
- method: regions
- method: sgwt
  laplacian: combinatorial
  kernel: warped
  filters: 6
model:
  method: ridge
  harmonize: null
  centre: null
  covariates: []
  categorical: []
  scale: null
  select: null
  pca: null
  priors: equal
  alpha: auto
cv:
  method: kfold
  inner: 5
  holdout: {}
  group: null
  within_subject: false
  training_subjects: []
  folds: 2
  repeats: 1
exclude: []
baseline:
  features: regions
permutations: 0
over: {}
selected: false
report: false
labels: {}
explain:
  threshold: 3.0
  classes: []
table:
  rows: []
  columns: []
  metrics: []
