"""Fetch: from a dataset's options to a table of files.

A source is a subclass of `dataset.Dataset` that `registry.py` lists. Its `list_scans` returns a
`listing.Listing`. The other modules serve the sources that read a user's own files:

- what names say: `bids_names`, `bids_runs`, `run_versions`, `placeholders`, `ids_in_names`;
- files that go with a scan: `companions`, `timings`, `hemisphere_pairs`;
- tables of people: `phenotypes`, `sessions`;
- many samples in one file: `maps`, `pairing`, `indexed`, `whole_study`, `sample_axes`.
"""
