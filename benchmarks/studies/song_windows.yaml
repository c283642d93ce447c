# Film against rest from 30 seconds of scanning (Song, Shim and Rosenberg 2023): every method for
# time series, on the same folds.
name: song_windows
dataset: {source: song, window: 30}
graph: [correlation, {method: correlation, data: training}]
features: [direct, dissimilarity, spectral, logarithm, {method: tangent, shrinkage: 0.5}, multiband, energy, topology]
model: ridge
exclude:
  - {graph.data: training, features: [direct, dissimilarity, spectral, logarithm, tangent, multiband, topology]}
  - {graph.data: null, features: energy}
cv: kfold
baseline: {features: direct}
permutations: 200
selected: true
