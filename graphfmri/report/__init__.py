"""Tables, figures, the HTML report and the result folder.

| In a result folder      | Made by                                                          |
|-------------------------|------------------------------------------------------------------|
| `scores.csv` and others | `frames.result_frames`                                           |
| `table.md`, `table.tex` | `tables/score_tables.make_tables`, then `tables/table_formats`   |
| `report.html`           | `html.report_files`, with `text/finding` and `text/methods_text` |
| `figures/`              | `figures/`, whose docstring says which module draws which        |
| `maps/`                 | `map_files`                                                      |
| `provenance.json`       | `writing.provenance_of`                                          |

All are made in memory, as bytes by file name; an exported matrix comes in pieces. Only
`result_folder` writes to the disk.
"""
