"""Scores as tables fit for a paper.

`score_tables.make_tables` decides which tables a run gets. Their cells come from `variant_columns`
on the left and `score_cells` on the right, and the sentences around them from `text/table_notes`.
`brief.make_brief` gives the one table and the few notes that the terminal shows.
`table_formats` writes the result as text, Markdown or LaTeX. `csv_format` writes data frames.
"""
