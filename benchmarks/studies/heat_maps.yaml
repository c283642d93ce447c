# Painful heat against warmth from NIfTI contrast maps (Woo et al. 2014), through an atlas and a
# resting graph. It needs the test data in GRAPHFMRI_DATA.
name: heat_maps
dataset: {source: table, path: "${GRAPHFMRI_DATA}/heat_maps/samples.tsv", target: condition, positive: heat}
parcellation: {atlas: basc, resolution: 122}
graph: {method: correlation, knn: 10, data: {source: table, path: "${GRAPHFMRI_DATA}/rest_basc122/samples.tsv"}}
features: [voxels, regions, fourier, sgwt, weighted_sgwt]
model: ridge
cv: leave_one_subject_out
baseline: {features: regions}
permutations: 1000
