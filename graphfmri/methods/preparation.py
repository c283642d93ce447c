"""A study's samples as a pipeline takes them. `run`, `fit` and `predict` all prepare them here.

A pipeline reads two things: each sample's features, and a `SampleTable` of what its steps correct
for. Training decides what goes into both. A saved model records that, and `predict` passes it in
again with the new study.
"""

from collections.abc import Callable, Sequence

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.study.samples.covariate_coding import Coding, typed_columns
from graphfmri.data.study.samples.nuisance import measured_columns, site_labels
from graphfmri.data.study.stored import rearranged
from graphfmri.data.study.study import Study
from graphfmri.methods.features.feature_method import FeatureMethod
from graphfmri.methods.features.features import Features
from graphfmri.methods.graph.connectomes import SampleGraphs
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.combat import SITE, SUBJECT
from graphfmri.methods.steps.covariates import PERSON
from graphfmri.methods.steps.fold_view import SampleTable


def prepare_features(
    study: Study,
    method: FeatureMethod,
    builder: GraphBuilder,
    *,
    blank_regions: list[int],
    own_graphs: SampleGraphs | None,
) -> Features:
    """Return the study's features. No row is computed until `extract` is called on them.

    `blank_regions` are emptied in every sample, because their absence in some would betray the
    target. `own_graphs` are the user's files with one graph for each sample.
    """
    samples = rearranged(study.stored, np.arange(len(study.domain)), blank_regions)
    if own_graphs:
        samples = own_graphs.attached_to(samples)
    return Features(method, builder, samples)


def prepare_table(
    study: Study,
    *,
    coding: Coding,
    nuisance: Sequence[str],
    within_people: bool,
    combat_sites: Array | None,
    centres_people: bool,
    find_site_column: Callable[[str], str | None] = str,
) -> SampleTable:
    """Return the columns, each (n_samples,), that the steps correct for.

    - `coding` names the covariates, and says which are labels.
    - `nuisance` names what else is regressed out: measures such as `(motion)`, and columns of
      sites. In new data, `find_site_column` says what such a column is called, if there is one.
    - `within_people` adds who each sample is, so that differences between people and within them
      get a slope each.
    - `combat_sites` are each sample's site, if ComBat is used.
    - `centres_people` adds who each sample is, for `model.centre`.
    """
    table = typed_columns(study.table, coding)
    measured = measured_columns(study, nuisance)
    for name in nuisance:
        if name in measured:
            table[name] = measured[name]
        elif column := find_site_column(name):
            table[name] = site_labels(study.table[column])
        else:
            table[name] = np.full(len(study.samples), "")
    if table and within_people:
        table[PERSON] = study.subjects
    if combat_sites is not None:
        table[SITE] = combat_sites
    if combat_sites is not None or centres_people:
        table[SUBJECT] = study.subjects
    return table
