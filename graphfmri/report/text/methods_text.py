"""A methods paragraph and its references, from what really ran."""

from collections.abc import Iterator

from graphfmri import __version__
from graphfmri.data.brain.domain import Domain
from graphfmri.errors import counted
from graphfmri.inference.scores import CV_VARIANCE_INFLATION
from graphfmri.inference.summary import Summary
from graphfmri.plan.plan import Analysis, Plan
from graphfmri.report.text import added_value_text, wording
from graphfmri.report.text.atlas_text import atlas_references, describe_atlas
from graphfmri.report.text.corrections import describe_corrections
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.method_summaries import summarise_stage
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


def methods_paragraph(analysis: Analysis, with_maps: bool = False, validated: bool = True) -> str:
    """Return the paragraph. What several variants share is said once.

    `with_maps` says that patterns were made. `validated` is False if no model was reported.
    """
    plan = analysis.plan
    sentences = [*_describe_data(plan), *_describe_features(plan)]
    if validated:
        sentences += _describe_models(plan)
        sentences += _describe_validation(plan, analysis.summary)
        sentences += _describe_statistics(plan, analysis.summary)
    if with_maps:
        sentences.append(
            "Linear models were interpreted by their activation patterns (Haufe et al. 2014), "
            "averaged over training folds."
        )
    sentences.append(
        f"The analysis ran in graphfmri {__version__} with scikit-learn (Pedregosa et al. 2011), "
        f"with seed {plan.config.settings.seed}."
    )
    return " ".join(dict.fromkeys(sentences))


def citations(analysis: Analysis, with_maps: bool = False) -> list[str]:
    """Return the references for the data and for every variant's methods, alphabetically."""
    plan = analysis.plan
    cited = {_SCIKIT_LEARN}
    if with_maps:
        cited.add(_PATTERNS)
    for study in [*plan.studies, *plan.graph_studies]:
        cited.update(study.citations)
    for arm, variant in zip(plan.variants, plan.config.variants, strict=True):
        if variant.parcellation:
            cited.update(atlas_references(variant.parcellation, arm.study))
        for method in (variant.graph, variant.features, variant.model):
            if method:
                cited.update(citation.full for citation in method.cites())
    for arm in plan.variants:
        definitions = arm.features.method.definitions(arm.features.builder)
        cited.update(citation.full for citation in definitions.citations)
    return sorted(cited)


def _describe_data(plan: Plan) -> Iterator[str]:
    if plan.studies[0].simulated:
        yield "The data were simulated."
    yield wording.describe_data(plan)
    for study in plan.studies:
        yield from study.methods
    for arm, variant in zip(plan.variants, plan.config.variants, strict=True):
        has_regions = variant.features.nodes is Domain  # and not voxels or vertices
        if variant.parcellation and has_regions:
            yield from describe_atlas(variant.parcellation, arm.study)


def _describe_features(plan: Plan) -> Iterator[str]:
    yield from _describe_subbands(plan)
    for stage, noun in (("graph", "Graphs"), ("features", "Features")):
        methods = summarise_stage(plan.config.variants, stage)
        if methods:
            yield f"{noun}: {'; '.join(methods)}."
    for arm in plan.variants:
        yield from arm.features.method.definitions(arm.features.builder).sentences
        yield from arm.features.builder.remarks
    for study in plan.graph_studies:
        yield f"A group graph was the mean over {len(study.samples)} scans of {study.description}."
    if any(arm.features.builder.options.data == "training" for arm in plan.variants):
        yield "A group graph was the mean over each fold's training samples."


def _describe_subbands(plan: Plan) -> Iterator[str]:
    arms = [arm for arm in plan.variants if plan.bands(arm)]
    if not arms:
        return
    bands = dict.fromkeys(band for arm in arms for band in plan.bands(arm))
    wavelets = dict.fromkeys(arm.features.builder.options.wavelet for arm in arms)
    yield (
        f"Series were split into subbands ({', '.join(bands)}) by the undecimated wavelet "
        f"transform ({', '.join(wavelets)})."
    )


def _describe_models(plan: Plan) -> Iterator[str]:
    """Yield the models, and then all that was done to the features within a fold."""
    arms = plan.variants
    yield f"Models: {'; '.join(summarise_stage(plan.config.variants, 'model'))}."
    for arm in arms:
        if arm.coding:
            yield f"Covariates ({', '.join(arm.coding)}) were regressed out of the features."
    yield from describe_corrections(plan)
    if any(arm.regression for arm in arms):
        yield _BASELINE_FOR_CLASSES if plan.n_classes else _BASELINE_FOR_A_QUANTITY
    for arm in arms:
        yield from _describe_balancing(arm)
    if any(arm.workload.is_iterative for arm in arms):
        yield "Ridge was solved by conjugate gradients, in single precision."
    scaled_methods = dict.fromkeys(arm.features.method.method for arm in arms if arm.is_scaled)
    if scaled_methods:
        yield f"Features ({', '.join(scaled_methods)}) were z-scored."
    # ComBat may estimate a new site from its test rows, and a tested person is centred on theirs.
    other = "other " if any(arm.harmonisation or arm.centring for arm in arms) else ""
    yield f"Every {other}step that learns from several samples was fitted on training rows only."


def _describe_balancing(arm: Arm) -> Iterator[str]:
    """Yield what was done about classes of unequal size, if any training set had them."""
    model = arm.model
    true_targets = arm.design.targets[:, :1]
    was_reweighted = any(
        Priors.of(model, true_targets[fold.train]).unequal[0] for fold in arm.design.folds
    )
    if was_reweighted:
        yield "Classes had equal priors, whatever their share of the training rows."
    if not model.is_linear and model.n_classes and (was_reweighted or arm.regression):
        also = " and in what was regressed out" if arm.regression else ""
        yield (
            "Models that are not linear were averaged over training subsets whose classes were "
            f"balanced in number{also}."
        )


def _describe_validation(plan: Plan, summary: Summary) -> Iterator[str]:
    """Yield the outer folds, what the inner folds chose, and the sizes of a learning curve."""
    design = plan.design
    yield f"Validation: {wording.describe_validation(plan)}"
    inner_folds = f"{design.folds[0].inner.max() + 1} inner folds grouped by {design.unit_name}"
    if any(arm.is_tuned for arm in plan.variants):
        yield f"Hyperparameters were tuned in each training set on {inner_folds}."
    if summary.selected:
        variants = counted(len(summary.eligible), "variant")
        yield f"The selected estimate chose among {variants} on {inner_folds}."
    sizes = plan.config.cv.training_subjects
    if sizes:
        yield (
            f"For a learning curve, each training set was cut to {', '.join(map(str, sizes))} "
            "subjects, drawn in proportion to class and site; the test folds stayed the same."
        )


def _describe_statistics(plan: Plan, summary: Summary) -> Iterator[str]:
    """Yield how the folds were pooled, what the intervals mean, and each test that ran."""
    yield from wording.describe_pooling(summary, summary.metrics)
    yield wording.describe_intervals(plan, summary)
    if plan.config.draws == 1 and len(summary.variants[0].on("cv")) > 1:
        yield (
            "To allow for overlapping training sets, their variance was multiplied by "
            f"{CV_VARIANCE_INFLATION}."
        )
    n_permutations = plan.config.settings.permutations
    if n_permutations:
        scheme = plan.design.scheme
        yield (
            f"Studentised scores were tested against {n_permutations} permutations ({scheme}), "
            "with tuning repeated in each; family-wise p-values use each permutation's best "
            "variant."
        )
    if summary.baseline_variant:
        yield (
            f"Variants were compared with {Labels(plan).variant(summary.baseline_variant.name)} by "
            "paired t-tests, with a like allowance and Holm's correction."
        )
    if any(entry.covariates_alone for entry in summary.variants):
        yield added_value_text.METHODS
    if any(entry.shuffled for entry in summary.variants):
        yield "As a control, the analysis was repeated on graphs whose nodes were shuffled."
