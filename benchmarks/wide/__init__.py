"""Every method beside a script, through every command, at two sizes: `make benchmark-wide`.

`real_studies.py` makes the studies, `scripted_features.py` and `scripted_models.py` are the
scripts, and `estimator_cells.py` times the Python estimators. `table.py` prints the tables.
"""
