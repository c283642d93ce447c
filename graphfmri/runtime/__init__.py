"""Where tasks run, and where their results stay."""
