# Does the graph matter? Plain and scale-weighted wavelets on pain ratings, each on the real
# resting graph and on 99 copies with shuffled nodes. It needs the test data in GRAPHFMRI_DATA.
name: pain_graph_control
dataset:
  source: table
  path: ${GRAPHFMRI_DATA}/pain_ratings/levels.tsv
  maps: ${GRAPHFMRI_DATA}/pain_ratings/levels_maps.tsv
  target: level
parcellation: {atlas: basc, resolution: 122}

graph:
  method: correlation
  negative: zero
  shuffles: 99
  data: {source: table, path: "${GRAPHFMRI_DATA}/rest_basc122/samples.tsv"}
features: [regions, fourier, sgwt, weighted_sgwt]
model: ridge

cv: kfold
baseline: {features: regions}
permutations: 1000
