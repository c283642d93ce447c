"""Fetch: from a dataset's files to a `Study`."""
