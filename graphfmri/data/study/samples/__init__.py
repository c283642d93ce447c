"""What the sample table says: people, targets, sites, covariates and other confounds."""
