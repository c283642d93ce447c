"""A methods paragraph and its references, from what really ran."""

from collections.abc import Iterator
from typing import Any

from graphfmri import __version__
from graphfmri.config.variants import Variant, as_text
from graphfmri.data.brain.domain import Domain
from graphfmri.errors import counted
from graphfmri.inference.statistics import OVERLAP
from graphfmri.methods.steps import combat
from graphfmri.plan.plan import Analysis
from graphfmri.report.text import wording
from graphfmri.report.text.corrections import describe_corrections
from graphfmri.report.text.display_names import Labels
from graphfmri.validation.arm import Arm
from graphfmri.validation.fold_targets import Priors

_PATTERNS = (
    "Haufe S et al. (2014). On the interpretation of weight vectors of linear models in "
    "multivariate neuroimaging. NeuroImage 87, 96-110."
)
_SCIKIT_LEARN = (
    "Pedregosa F et al. (2011). Scikit-learn: machine learning in Python. Journal of Machine "
    "Learning Research 12, 2825-2830."
)
_BASELINE_FOR_A_QUANTITY = (
    "What was regressed out of the features was regressed out of the training target too, and that "
    "fit was added back to the predictions; R² and correlations are partial."
)
_BASELINE_FOR_CLASSES = (
    "The class was regressed on the same variables, and that fit was added to the model's scores "
    "with a weight that the inner folds estimated: the slope of their scores on the residual "
    "class. Each metric's variance was divided by the share of the class's variance left by that "
    "fit."
)
_AUTO = {"cutoff": "at half the training energy", "negative": "auto"}
_SAID_ELSEWHERE = {
    "method",
    "data",
    "subband",
    "wavelet",
    "boundary",
    "shuffles",
    "covariates",
    "categorical",
    "scale",
    "priors",
    "harmonize",
}


def methods_paragraph(analysis: Analysis, with_maps: bool = False, validated: bool = True) -> str:
    sentences = [*_data(analysis), *_features(analysis)]
    sentences += [*_models(analysis), *_inference(analysis)] if validated else []
    if with_maps:
        sentences.append(
            "Linear models were interpreted by their activation patterns (Haufe et al. 2014), "
            "averaged over training folds."
        )
    sentences.append(
        f"The analysis ran in graphfmri {__version__} with scikit-learn (Pedregosa et al. 2011), "
        f"with seed {analysis.plan.config.settings.seed}."
    )
    return " ".join(dict.fromkeys(sentences))


def citations(analysis: Analysis, with_maps: bool = False) -> list[str]:
    plan, cited = analysis.plan, {_SCIKIT_LEARN, _PATTERNS} if with_maps else {_SCIKIT_LEARN}
    cited.update(*(study.citations for study in plan.studies + plan.graph_studies))
    for variant in plan.config.variants:
        stages = variant.parcellation, variant.graph, variant.features, variant.model
        cited.update(*(options.cites() for options in stages if options))
    return sorted(cited)


def _short(citation: str) -> str:
    """Such as `Gama 2004`, `Pilavci and Farrugia 2019` or `Luo et al. 2002`."""
    authors, _, rest = citation.partition(" (")
    names = [author.split()[0] for author in authors.split(", ")]
    many = len(names) > 2 or authors.endswith("et al.")
    return f"{names[0]} et al. {rest[:4]}" if many else f"{' and '.join(names)} {rest[:4]}"


def _data(analysis: Analysis) -> Iterator[str]:
    plan = analysis.plan
    if plan.studies[0].simulated:
        yield "The data were simulated."
    yield wording.describe_data(plan)
    for study in plan.studies:
        yield from study.methods
    for arm, variant in zip(plan.variants, plan.config.variants, strict=True):
        if (atlas := variant.parcellation) and atlas.atlas and variant.features.nodes is Domain:
            pieces = ", split into connected pieces" if atlas.split else ""
            name = as_text(atlas.atlas)
            yield f"The {len(arm.study.domain)} regions were those of the {name} atlas{pieces}."


def _features(analysis: Analysis) -> Iterator[str]:
    plan, arms = analysis.plan, analysis.plan.variants
    bands: dict[str, None] = {}
    wavelets: dict[str, None] = {}
    for arm in arms:
        if own := plan.bands(arm):
            bands |= dict.fromkeys(own)
            wavelets[arm.features.builder.options.wavelet] = None
    if bands:
        yield (
            f"Series were split into subbands ({', '.join(bands)}) by the undecimated wavelet "
            f"transform ({', '.join(wavelets)})."
        )
    for stage, noun in (("graph", "Graphs"), ("features", "Features")):
        if methods := _describe_stage(plan.config.variants, stage):
            yield f"{noun}: {'; '.join(methods)}."
    for arm in arms:
        yield from arm.features.builder.remarks
    for study in plan.graph_studies:
        yield f"A group graph was the mean over {len(study.samples)} scans of {study.description}."
    if any(arm.features.builder.options.data == "training" for arm in arms):
        yield "A group graph was the mean over each fold's training samples."


def _models(analysis: Analysis) -> Iterator[str]:
    plan, arms = analysis.plan, analysis.plan.variants
    yield f"Models: {'; '.join(_describe_stage(plan.config.variants, 'model'))}."
    for arm in arms:
        if arm.coding:
            yield f"Covariates ({', '.join(arm.coding)}) were regressed out of the features."
    yield from describe_corrections(plan)
    if any(arm.regression for arm in arms):
        yield _BASELINE_FOR_CLASSES if plan.n_classes else _BASELINE_FOR_A_QUANTITY
    for arm in arms:
        yield from _balancing(arm)
    if any(arm.workload.is_iterative for arm in arms):
        yield "Ridge was solved by conjugate gradients, in single precision."
    if scaled := dict.fromkeys(arm.features.method.method for arm in arms if arm.scale):
        yield f"Features ({', '.join(scaled)}) were z-scored."
    other = "other " * any(arm.harmonisation for arm in arms)
    yield f"Every {other}step that learns from several samples was fitted on training rows only."


def _balancing(arm: Arm) -> Iterator[str]:
    model, folds = arm.model, arm.design.folds
    unequal = any(Priors.of(model, arm.design.targets[fold.train, :1]).unequal[0] for fold in folds)
    if unequal:
        yield "Classes had equal priors, whatever their share of the training rows."
    if not model.is_linear and model.n_classes and (unequal or arm.regression):
        alike = " and in what was regressed out" if arm.regression else ""
        yield (
            "Models that are not linear were averaged over training subsets whose classes were "
            f"balanced in number{alike}."
        )


def _describe_stage(variants: list[Variant], stage: str) -> list[str]:
    by_method: dict[str, list[Any]] = {}
    for variant in variants:
        if options := getattr(variant, stage):
            by_method.setdefault(options.method, []).append(options)
    described = []
    for method, used in by_method.items():
        details, cited = (
            [],
            [
                _short(text)
                for options in used
                for text in options.cites()
                if text not in combat.CITATIONS
            ],
        )
        for name in type(used[0]).model_fields:
            values = list(dict.fromkeys(as_text(getattr(options, name)) for options in used))
            idle = name == "selection" and not any(options.prototypes for options in used)
            idle = idle or (name, values) == ("negative", ["auto"])
            if (
                not idle
                and name not in _SAID_ELSEWHERE
                and set(values) - {"none", "false", "keep", "0"}
            ):
                said = [_AUTO.get(name, "tuned") if value == "auto" else value for value in values]
                details.append(f"{name} {' or '.join(said)}")
        brackets = "; ".join(filter(None, [", ".join(details), *dict.fromkeys(cited)]))
        described.append(f"{method}, {used[0].summary()}" + (f" ({brackets})" if brackets else ""))
    return described


def _inference(analysis: Analysis) -> Iterator[str]:
    plan, summary = analysis.plan, analysis.summary
    config, design = plan.config, plan.design
    yield f"Validation: {wording.describe_validation(plan)}"
    inner = f"{design.folds[0].inner.max() + 1} inner folds grouped by {design.unit_name}"
    if any(arm.is_tuned for arm in plan.variants):
        yield f"Hyperparameters were tuned in each training set on {inner}."
    if summary.selected:
        among = counted(len(summary.eligible), "variant")
        yield f"The selected estimate chose among {among} on {inner}."
    if sizes := config.cv.training_subjects:
        yield (
            f"For a learning curve, each training set was cut to {', '.join(map(str, sizes))} "
            "subjects, drawn in proportion to class and site; the test folds stayed the same."
        )
    yield from wording.describe_pooling(summary, summary.metrics)
    unit = "draw" if config.draws > 1 else design.unit_name
    yield wording.describe_intervals(summary.variants[0], unit)
    if config.draws == 1 and len(summary.variants[0].on("cv")) > 1:
        yield f"To allow for overlapping training sets, their variance was multiplied by {OVERLAP}."
    if count := config.settings.permutations:
        yield (
            f"Studentised scores were tested against {count} permutations ({design.scheme}), with "
            "tuning repeated in each; family-wise p-values use each permutation's best variant."
        )
    if summary.baseline:
        yield (
            f"Variants were compared with {Labels(plan).variant(summary.baseline.name)} by paired "
            "t-tests, with a like allowance and Holm's correction."
        )
    if any(entry.shuffled for entry in summary.variants):
        yield "As a control, the analysis was repeated on graphs whose nodes were shuffled."
