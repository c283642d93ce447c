"""The config: its schema, loading with line numbers, and expansion into variants.

`loading.load_config` shows the order. `document` reads the YAML, and `overrides` applies the
command line's changes. `settings` and `sections` validate the result, with the messages of
`complaints`. `variants` combines the sections, and `variant_checks` refuses what cannot run.
"""
