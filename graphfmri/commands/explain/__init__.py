"""`graphfmri explain`: which edges, regions and networks go with the target."""
