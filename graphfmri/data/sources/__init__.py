"""Fetch: from a dataset's options to a table of files. One module for each source."""
