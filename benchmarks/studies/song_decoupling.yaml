# Film against rest from 30 seconds of scanning (Song, Shim and Rosenberg 2023), by how the series
# lie on a structural graph of the Human Connectome Project (see hcp_terms.md), and on a graph of
# distances. It needs the test data in GRAPHFMRI_DATA.
name: song_decoupling
dataset: {source: song, window: 30}
graph:
  - {method: file, path: "${GRAPHFMRI_DATA}/hcp/structure_schaefer200.csv", shuffles: 19}
  - {method: distance, shuffles: 19}
features: [decoupling, spectrum]
model: ridge
cv: kfold
baseline: {graph: distance, features: decoupling}
labels: {file: structural}
table: {metrics: accuracy}
