# yaml-language-server: $schema=graphfmri.schema.json
# Autism against controls from resting connectivity at six sites of ABIDE (Di Martino et al. 2014;
# non-commercial use): with the site and motion removed, with ComBat as well, and with neither.
# The first run downloads the 427 regional series.
# To test on sites that training never saw: --set 'cv={method: leave_one_group_out, group: SITE_ID}'
name: autism_abide
dataset: {source: abide, where: {SITE_ID: [NYU, USM, UCLA_1, PITT, YALE, KKI]}}

graph: correlation
features: logarithm
model: {method: ridge, harmonize: [null, combat]}
over: {dataset.nuisance: [auto, keep]}
exclude: [{dataset.nuisance: keep, model.harmonize: combat}]

cv: {method: kfold, folds: 10, repeats: 5}
baseline: {dataset.nuisance: auto, model.harmonize: null}
permutations: 1000
table: {metrics: [auc, accuracy]}
labels: {auto: site and motion removed, keep: no correction, combat: ComBat}
