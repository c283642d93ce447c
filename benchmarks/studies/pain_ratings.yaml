# Every graph method crossed with every kernel, on pain ratings (Woo et al. 2015) with graphs from
# other people's resting scans (Spisak et al. 2020). It needs the test data in GRAPHFMRI_DATA.
name: pain_ratings
dataset:
  source: table
  path: ${GRAPHFMRI_DATA}/pain_ratings/levels.tsv
  maps: ${GRAPHFMRI_DATA}/pain_ratings/levels_maps.tsv
  target: level
parcellation: {atlas: basc, resolution: 122}

graph:
  - method: [correlation, covariance, partial_correlation]
    data: &rest {source: table, path: "${GRAPHFMRI_DATA}/rest_basc122/samples.tsv"}
  - {method: correlation, threshold: 0.3, binary: [false, true], data: *rest}
  - {method: [correlation, covariance], knn: 10, data: *rest}
  - {method: correlation, semi_local: true, data: *rest}
  - {method: kalofolias, degree: 10, data: *rest}
features:
  - regions
  - fourier
  - {method: sgwt, kernel: [spline, meyer, itersine, mexican_hat, warped]}
model: {method: lasso, pca: 32}

cv: {method: leave_one_subject_out, holdout: {split: test}}
baseline: {features: regions}
permutations: 1000
selected: true
