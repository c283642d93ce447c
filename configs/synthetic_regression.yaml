# yaml-language-server: $schema=graphfmri.schema.json
# Table 2 of Pilavci and Farrugia (2019): regression on SIMULATED signals that are smooth on a
# random graph. It needs no download. For the paper's 500 draws: --set dataset.draws=500
name: synthetic_regression
dataset: {source: simulated_smooth, nodes: 500, samples: 1000, draws: 10}

graph: dataset # the graph that each draw was simulated on
features:
  - {method: sgwt, kernel: [spline, meyer, itersine, warped]}
  - regions # the paper's "no wavelet"
  - global_mean
model:
  - {method: linear, select: 100} # the paper's model
  - ridge
exclude: # ridge and the global mean are baselines that the paper lacks
  - {features: sgwt, model: ridge}
  - {features: global_mean, model: linear}

cv: {method: split, test_size: 0.2}
baseline: {features: regions, model: linear}
table: {metrics: [mse, r2]}
