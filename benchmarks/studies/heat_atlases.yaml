# Painful heat against warmth from NIfTI contrast maps (Woo et al. 2014), on the same folds through
# three kinds of atlas: overlapping maps, spheres, and cortex joined with subcortex. Schaefer's cortex
# alone is the baseline. It needs the test data in GRAPHFMRI_DATA.
name: heat_atlases
dataset: {source: table, path: "${GRAPHFMRI_DATA}/heat_maps/samples.tsv", target: condition, positive: heat}
parcellation:
  - &cortex
    atlas: "${GRAPHFMRI_DATA}/atlases/schaefer200.nii.gz"
    names: "${GRAPHFMRI_DATA}/atlases/schaefer200_labels.txt"
  - join:
      - *cortex
      - atlas: "${GRAPHFMRI_DATA}/atlases/Tian_Subcortex_S1_3T_2009cAsym.nii.gz"
        names: "${GRAPHFMRI_DATA}/atlases/Tian_Subcortex_S1_3T_label.txt"
  - atlas: "${GRAPHFMRI_DATA}/atlases/difumo64_3mm.nii.gz"
    names: "${GRAPHFMRI_DATA}/atlases/difumo64_labels.csv"
  - power
features: regions
model: ridge
cv: leave_one_subject_out
baseline: {parcellation: schaefer200.nii.gz}
permutations: 1000
