# yaml-language-server: $schema=graphfmri.schema.json
# Autism against controls from resting connectivity at two sites of ABIDE (Di Martino et al. 2014;
# non-commercial use). The first run downloads the 239 regional series.
# To train on one site and test on the other: --set 'cv={method: leave_one_group_out, group: SITE_ID}'
name: autism_abide
dataset: {source: abide, where: {SITE_ID: [NYU, USM]}}

graph: correlation
features: [direct, tangent, multiband]
model: {method: ridge, scale: false} # edges share one unit already

cv: {method: kfold, folds: 10, repeats: 5}
baseline: {features: direct}
permutations: 1000
