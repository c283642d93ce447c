# yaml-language-server: $schema=graphfmri.schema.json
# Table 1 of Richiardi et al. (2010) on SIMULATED scans that follow the paper's protocol: film
# against rest, decoded from connectivity in four wavelet subbands. It needs no download.
# movie_vs_rest is the same analysis on real scans.
name: brain_decoding
dataset: simulated_blocks

# Every list means "one variant for each": 4 subbands x 2 embeddings x 3 classifiers.
graph: {method: correlation, subband: [1, 2, 3, 4]}
features: [direct, dissimilarity]
model: [svm, functional_trees, mlp]
exclude: [{features: direct, model: mlp}] # as in the paper

cv: leave_one_subject_out
table: {rows: [graph.subband, model], columns: features}
