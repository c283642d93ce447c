"""The sentences of a report.

| Module            | Writes                                                            |
|-------------------|-------------------------------------------------------------------|
| `finding`         | The report's opening sentences                                    |
| `table_notes`     | What stands above and below the tables                            |
| `methods_text`    | The methods paragraph and its references, from `methods/`         |
| `corrections`     | What was done about the site, motion and covariates               |
| `remarks`         | Sentences that hold for only some variants, with their names      |
| `learning_curves` | How the score depends on the number of training subjects          |
| `wording`         | The sentences that several of these share                         |
| `pooling`         | How AUC and correlations were taken over folds, for two of these  |
| `number_formats`  | Scores, differences and p-values as text                          |
| `display_names`   | The names of variants, classes and the target                     |
| `feature_names`   | The names of features                                             |

A function that yields sentences yields none where they do not apply.
"""
