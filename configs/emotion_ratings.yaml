# yaml-language-server: $schema=graphfmri.schema.json
# Table 1 of Pilavci and Farrugia (2019): ratings of emotional pictures from 822 NeuroVault maps,
# with the study's own hold-out. The first run downloads the maps, the atlas and 40 resting scans.
# The paper's resting set cannot be fetched with nilearn, so ADHD-200 stands in for it, with its
# global signal removed. A note says so if NeuroVault offers fewer maps.
name: emotion_ratings
dataset: {source: neurovault, collection: 1964, subject: SubjectID, target: Rating}
parcellation: {atlas: basc, resolution: 444, version: asym, split: true} # 523 regions

graph:
  - {method: correlation, knn: [null, 10], data: &rest {source: adhd}}
  - {method: covariance, knn: 10, data: *rest}
  - {method: kalofolias, degree: 10, data: *rest}
features: [voxels, regions, {method: sgwt, kernel: [spline, meyer, itersine, warped]}]
model: {method: lasso, pca: 121}

cv: {method: leave_one_subject_out, holdout: {Holdout: Test}}
baseline: {features: regions}
