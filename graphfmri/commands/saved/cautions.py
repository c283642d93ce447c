"""What a user should know about predictions on new data."""

from collections.abc import Iterator

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.commands.saved.model_file import HASH_LENGTH, SavedModel
from graphfmri.data.study.samples.nuisance import site_names
from graphfmri.data.study.study import Study
from graphfmri.errors import counted
from graphfmri.methods.steps.combat import FEWEST_AT_A_NEW_SITE, SITE, Combat, estimated_sites
from graphfmri.methods.steps.covariates import RemoveCovariates, regressors
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.report.text.display_names import class_name

_FAR_COVARIATE = 5  # SDs from the training mean
_MUCH_SHORTER = 0.8
_MUCH_LONGER = 1.25


def are_seen(saved: SavedModel, study: Study) -> Array:
    """Return (n_samples,) whether the model was trained on any scan of each sample."""
    trained_on = set(saved.training.scans)
    return np.array(
        [any(scan[:HASH_LENGTH] in trained_on for scan in sample.scans) for sample in study.samples]
    )


def cautions(saved: SavedModel, study: Study) -> Iterator[str]:
    """Yield sentences on how to read the scores, and on samples that are no fair test."""
    training = saved.training
    fewest, most = training.volumes
    is_unlike = (study.volumes < _MUCH_SHORTER * fewest) | (study.volumes > _MUCH_LONGER * most)
    if is_unlike.any():
        yield (
            f"{is_unlike.sum()} samples are much shorter or longer than the {fewest} to {most} "
            "volumes that the model was trained on, which can shift their predictions."
        )
    n_seen = are_seen(saved, study).sum()
    if n_seen:
        yield f"The model was trained on {n_seen} of these samples, which are no test of it."
    if saved.model.centre:
        yield (
            "Each prediction is relative to the same person's other samples here. It holds only if "
            "those are a mix of conditions like the one that people had in training."
        )
    if training.classes and len(training.classes) == 2:
        positive = class_name(training.classes[1], training.target)
        yield f"A positive score predicts '{positive}'."
    if training.simulated:
        yield "This model was trained on simulated data."


def uncorrected(saved: SavedModel, study: Study, table: SampleTable) -> Iterator[str]:
    """Yield sentences on samples whose covariates or site the model cannot properly correct for."""
    for name, (mean, sd) in saved.training.covariate_spreads.items():
        n_far = int((np.abs(table[name] - mean) > _FAR_COVARIATE * sd).sum())
        if n_far:
            yield (
                f"In {counted(n_far, 'sample')} `{name}` is far from its training values "
                f"({mean:.3g} ± {sd:.3g}), so the correction may be badly wrong. Check its unit."
            )
    states = dict(saved.steps)
    if Combat.name in states:
        yield from _new_sites(states[Combat.name], study, table)
    if RemoveCovariates.name in states:
        yield from _unknown_values(states[RemoveCovariates.name], table, saved.training.site_column)


def _new_sites(combat: Arrays, study: Study, table: SampleTable) -> Iterator[str]:
    estimated = estimated_sites(table, combat["sites"])
    if estimated:
        names = np.unique(site_names(study)[np.isin(table[SITE], estimated)])
        yield (
            f"ComBat estimated new sites ({', '.join(names)}) from their own rows, without "
            "labels. That assumes a like mix of people as in training: a site of patients "
            "alone is made to look average. `dataset.site: none` turns it off."
        )
    n_unharmonised = int((~np.isin(table[SITE], [*combat["sites"], *estimated])).sum())
    if n_unharmonised:
        yield (
            f"{counted(n_unharmonised, 'sample')} could not be harmonised: `dataset.site` names no "
            f"site for them, or it is new and has under {FEWEST_AT_A_NEW_SITE} subjects."
        )


def _unknown_values(
    regression: Arrays, table: SampleTable, site_column: str | None
) -> Iterator[str]:
    is_unknown = np.isnan(regressors(regression, table))  # (n_samples, n_regressors)
    for name in dict.fromkeys(regression["covariates"].tolist()):
        n_unknown = int(is_unknown[:, regression["covariates"] == name].any(axis=1).sum())
        if n_unknown:
            remedy = " `dataset.site` names the column of sites." if name == site_column else ""
            yield (
                f"In {counted(n_unknown, 'sample')} '{name.strip('()')}' is missing or new, and "
                f"counts as the training average.{remedy}"
            )
