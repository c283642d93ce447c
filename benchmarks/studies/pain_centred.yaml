# Does it help to take each person's mean from their maps? Ratings of single trials of heat (Woo et
# al. 2015). It needs the test data in GRAPHFMRI_DATA.
name: pain_centred
dataset:
  source: table
  path: ${GRAPHFMRI_DATA}/pain_ratings/trials.tsv
  maps: ${GRAPHFMRI_DATA}/pain_ratings/trials_maps.tsv
  target: rating
features: regions
model: {method: ridge, centre: [null, subject]}
cv: {method: kfold, repeats: 5}
baseline: {model.centre: null}
permutations: 1000
