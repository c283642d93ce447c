"""The work of each command. `api.py` and `cli.py` hold only their signatures."""
