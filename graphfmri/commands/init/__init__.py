"""`graphfmri init`: a first config, from an example or from the data."""
