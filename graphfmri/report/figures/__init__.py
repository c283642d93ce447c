"""Figures for one column of a journal.

| In `figures/`                                      | Drawn by             |
|----------------------------------------------------|----------------------|
| `scores`, `comparisons`, `sites`, `learning_curve` | `score_figures`      |
| `permutations`, `shuffles`                         | `null_figures`       |
| `predictions`, `subjects`                          | `prediction_figures` |
| `roc`                                              | `roc_figure`         |
| `kernels`, `graph_by_kernel`                       | `kernel_figures`     |
| `graph_spectrum`, `graph_modes`, `decoupling_*`    | `graph_figures`      |
| `quality`                                          | `quality_figures`    |
| A map's `_edges`, `_networks`, `_overview`         | `matrix_figures`     |
| A map's `_regions`, `_global`                      | `bar_figures`        |
| A map's `_connectome`                              | `connectome_figure`  |
| A map's `_brain`                                   | `brain_views`        |

A map is a `BrainMap`, such as a model's pattern from `pattern_figures`, and
`map_figures.map_exhibits` chooses its figures. A function named `..._exhibits` yields those of
its figures that apply. It draws each only when asked, so that `Section.draw` can catch a failure.

A figure shows the finding's variant and split, or its caption says why not: see `captions`. Each
line, band and colour gets a label, which `drawing.add_legend` collects.

Sizes of figures are in inches, and those of text, lines and markers in points.
"""
