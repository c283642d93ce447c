# Does it help to take each person's mean from their maps? The four working-memory conditions with
# a 2-back load, in 30 people of the Human Connectome Project. See hcp_terms.md. It needs the test
# data in GRAPHFMRI_DATA.
name: hcp_centred
dataset:
  source: table
  path: ${GRAPHFMRI_DATA}/hcp/task_maps.tsv
  maps: ${GRAPHFMRI_DATA}/hcp/task_maps.npy
  target: condition
  where: {condition: ["WM 2bk:body", "WM 2bk:faces", "WM 2bk:places", "WM 2bk:tools"]}
parcellation: {names: "${GRAPHFMRI_DATA}/hcp/glasser360_regions.tsv"}
features: regions
model: {method: ridge, centre: [null, subject]}
cv: {method: kfold, repeats: 5}
baseline: {model.centre: null}
permutations: 1000
