# yaml-language-server: $schema=graphfmri.schema.json
# Table 1 of Richiardi et al. (2010) on real scans: 27 people at rest and watching a sitcom
# (Song, Shim and Rosenberg 2023). The first run downloads the 54 regional series.
name: movie_vs_rest
dataset: song

graph: {method: correlation, subband: [1, 2, 3, 4]}
features: [direct, dissimilarity]
model: [svm, functional_trees, mlp]
exclude: [{features: direct, model: mlp}] # as in the paper

cv: leave_one_subject_out
table: {rows: [graph.subband, model], columns: features}
