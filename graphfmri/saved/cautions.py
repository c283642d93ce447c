"""What a user should know about predictions on new data."""

from collections.abc import Iterator

import numpy as np

from graphfmri.saved.model_file import HASH_LENGTH, SavedModel
from graphfmri.steps.combat import FEWEST_AT_A_NEW_SITE, SITE, Combat, estimated_sites
from graphfmri.steps.covariates import RemoveCovariates, regressors
from graphfmri.steps.space import SampleTable
from graphfmri.study.study import Study


def uncorrected(saved: SavedModel, table: SampleTable) -> Iterator[str]:
    for state in (state for name, state in saved.steps if name == Combat.name):
        estimated = estimated_sites(table, state["sites"])
        if estimated:
            yield (
                f"ComBat estimated new sites ({', '.join(estimated)}) from their own rows, without "
                "labels."
            )
        if count := int((~np.isin(table[SITE], [*state["sites"], *estimated])).sum()):
            yield (
                f"{count} samples could not be harmonised: `dataset.site` names no site for them, "
                f"or it is new and has under {FEWEST_AT_A_NEW_SITE} subjects."
            )
    for state in (state for name, state in saved.steps if name == RemoveCovariates.name):
        unknown = np.isnan(regressors(state, table))
        for name in dict.fromkeys(state["covariates"].tolist()):
            if count := int(unknown[:, state["covariates"] == name].any(axis=1).sum()):
                yield (
                    f"In {count} samples '{name.strip('()')}' is missing or new, and counts as "
                    "the training average."
                )


def cautions(saved: SavedModel, study: Study) -> Iterator[str]:
    fewest, most = saved.training.volumes
    if unlike := int(((study.volumes < 0.8 * fewest) | (study.volumes > 1.25 * most)).sum()):
        yield (
            f"{unlike} samples are much shorter or longer than the {fewest} to {most} volumes that "
            "the model was trained on, which can shift their predictions."
        )
    trained_on = set(saved.training.scans)
    if seen := sum(any(s[:HASH_LENGTH] in trained_on for s in new.scans) for new in study.samples):
        yield f"The model was trained on {seen} of these samples, which are no test of it."
    if len(classes := saved.training.classes or []) == 2:
        yield f"Scores are positive for {classes[-1]}."
    if saved.training.simulated:
        yield "This model was trained on simulated data."
