# Does a structural graph help? 24 conditions of the Human Connectome Project's seven tasks, on a
# structural graph, a resting graph, and shuffled copies of each. See hcp_terms.md. It needs the
# test data in GRAPHFMRI_DATA.
name: hcp_conditions
dataset:
  source: table
  path: ${GRAPHFMRI_DATA}/hcp/task_maps.tsv
  maps: ${GRAPHFMRI_DATA}/hcp/task_maps.npy
  target: condition
  where:  # The people who gave no scan to the resting graph.
    subject: [100408, 108222, 118124, 126426, 134021, 144832, 194443, 204521, 212823, 268749,
              322224, 385450, 463040, 529953, 587664, 656253, 731140, 814548, 877269, 978578]
parcellation: {names: "${GRAPHFMRI_DATA}/hcp/glasser360_regions.tsv"}

graph:
  - {method: file, path: "${GRAPHFMRI_DATA}/hcp/structure_glasser360.npy", shuffles: 39}
  - method: correlation
    negative: zero
    shuffles: 39
    data: {source: table, path: "${GRAPHFMRI_DATA}/hcp/rest.tsv"}
features:
  - regions
  - {method: sgwt, laplacian: normalized}
  - {method: fourier, laplacian: normalized, modes: [40, 360]}
model: ridge

cv: kfold
baseline: {features: regions}
labels: {file: structural, correlation: resting, "source:table path:rest.tsv": 10 others}
table: {metrics: accuracy}
