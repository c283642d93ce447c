# Paper 2's question on its own study: do graph wavelets tell the trials rated 5 from those rated 1
# better than plain regions do? The data are single trials of Chang et al. 2015, averaged in 369
# cubes by the MCNN project. It needs the test data in GRAPHFMRI_DATA.
#
# The trials have no subject ids, so folds mix each person's trials. Only the hold-out is of other
# people: read its scores, and not the cross-validated ones.
name: pines
dataset:
  source: table
  path: ${GRAPHFMRI_DATA}/pines/trials.tsv
  maps: ${GRAPHFMRI_DATA}/pines/maps.npy
  subject: trial
  target: rating

graph: {method: file, path: "${GRAPHFMRI_DATA}/pines/grid.csv", shuffles: 39}
features:
  - regions
  - {method: sgwt, kernel: [spline, meyer, itersine, warped]}
model: ridge

cv: {method: kfold, folds: 3, holdout: {split: test}}
baseline: {features: regions}
table: {metrics: [auc, balanced_accuracy, accuracy]}
