"""What a user should know about predictions on new data."""

from collections.abc import Iterator

import numpy as np

from graphfmri.arrays import Array
from graphfmri.commands.saved.model_file import HASH_LENGTH, SavedModel
from graphfmri.data.study.samples.nuisance import site_names
from graphfmri.data.study.study import Study
from graphfmri.errors import counted
from graphfmri.methods.steps.combat import FEWEST_AT_A_NEW_SITE, SITE, Combat, estimated_sites
from graphfmri.methods.steps.covariates import RemoveCovariates, regressors
from graphfmri.methods.steps.space import SampleTable

_FAR_COVARIATE = 5  # SDs


def are_seen(saved: SavedModel, study: Study) -> Array:
    """Which samples the model was trained on."""
    known = set(saved.training.scans)
    return np.array([any(scan[:HASH_LENGTH] in known for scan in s.scans) for s in study.samples])


def uncorrected(saved: SavedModel, study: Study, table: SampleTable) -> Iterator[str]:
    site_column = saved.training.site_column
    for name, (mean, spread) in saved.training.covariate_spreads.items():
        if far := int((np.abs(table[name] - mean) > _FAR_COVARIATE * spread).sum()):
            yield (
                f"In {counted(far, 'sample')} `{name}` is far from its training values ({mean:.3g} "
                f"± {spread:.3g}), so the correction may be badly wrong. Check its unit."
            )
    for state in (state for name, state in saved.steps if name == Combat.name):
        estimated = estimated_sites(table, state["sites"])
        if estimated:
            names = np.unique(site_names(study)[np.isin(table[SITE], estimated)])
            yield (
                f"ComBat estimated new sites ({', '.join(names)}) from their own rows, without "
                "labels. That assumes a like mix of people as in training: a site of patients "
                "alone is made to look average. `dataset.site: none` turns it off."
            )
        if count := int((~np.isin(table[SITE], [*state["sites"], *estimated])).sum()):
            yield (
                f"{counted(count, 'sample')} could not be harmonised: `dataset.site` names no site "
                f"for them, or it is new and has under {FEWEST_AT_A_NEW_SITE} subjects."
            )
    for state in (state for name, state in saved.steps if name == RemoveCovariates.name):
        unknown = np.isnan(regressors(state, table))
        for name in dict.fromkeys(state["covariates"].tolist()):
            if count := int(unknown[:, state["covariates"] == name].any(axis=1).sum()):
                yield (
                    f"In {counted(count, 'sample')} '{name.strip('()')}' is missing or new, and "
                    "counts as the training average."
                    + " `dataset.site` names the column of sites."
                    * (name == site_column)
                )


def cautions(saved: SavedModel, study: Study) -> Iterator[str]:
    fewest, most = saved.training.volumes
    if unlike := int(((study.volumes < 0.8 * fewest) | (study.volumes > 1.25 * most)).sum()):
        yield (
            f"{unlike} samples are much shorter or longer than the {fewest} to {most} volumes that "
            "the model was trained on, which can shift their predictions."
        )
    if seen := are_seen(saved, study).sum():
        yield f"The model was trained on {seen} of these samples, which are no test of it."
    if len(classes := saved.training.classes or []) == 2:
        yield f"Scores are positive for {classes[-1]}."
    if saved.training.simulated:
        yield "This model was trained on simulated data."
