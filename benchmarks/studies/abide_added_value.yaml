# Do the scans add anything to age and sex, and to IQ as well? Autism against controls at six sites
# of ABIDE (Di Martino et al. 2014).
name: abide_added_value
dataset: {source: abide, where: {SITE_ID: [NYU, USM, UCLA_1, PITT, YALE, KKI]}}
graph: correlation
features: logarithm
model: ridge
over:
  model.covariates: [[AGE_AT_SCAN, SEX, FIQ], [AGE_AT_SCAN, SEX]]
cv: {method: kfold, folds: 10, repeats: 5}
table: {metrics: [auc, accuracy]}
