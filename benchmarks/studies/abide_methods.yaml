# Autism against controls at six sites of ABIDE (Di Martino et al. 2014): every method for time
# series, with its defaults, on the same folds.
name: abide_methods
dataset: {source: abide, where: {SITE_ID: [NYU, USM, UCLA_1, PITT, YALE, KKI]}}
graph: [correlation, {method: correlation, data: training}]
features: [direct, dissimilarity, spectral, logarithm, tangent, multiband, energy, topology]
model: ridge
exclude:
  - {graph.data: training, features: [direct, dissimilarity, spectral, logarithm, tangent, multiband, topology]}
  - {graph.data: null, features: energy}
cv: {method: kfold, folds: 10, repeats: 5}
baseline: {features: direct}
permutations: 1000
selected: true
