"""The parts of the methods paragraph, which `methods_text.py` puts in order.

A *section* is a function that says what one variant did, as `statements`. `alternatives` joins the
statements of all variants, so that what they share is said once, and `crossing` says which
combinations of their alternatives ran.

| Module              | Says                                                     |
|---------------------|----------------------------------------------------------|
| `participants_text` | The source, the filters, the exclusions and the target   |
| `signals_text`      | The acquisition, denoising, events, lengths and windows  |
| `regions_text`      | The atlas                                                |
| `graphs_text`       | The graphs, and the features                             |
| `confounds_text`    | What was removed from the features                       |
| `models_text`       | Scaling, reductions and the model                        |
| `validation_text`   | The folds and the hold-out                               |
| `statistics_text`   | The metrics, intervals and tests                         |

Each source, graph, feature method and model has its own words, from its `in_words`.
"""
