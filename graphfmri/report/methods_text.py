"""A methods paragraph and its references, from what really ran."""

from collections.abc import Iterator
from typing import Any

from graphfmri import __version__
from graphfmri.config.stages import Estimator
from graphfmri.config.variants import as_text
from graphfmri.features.recipe import format_band
from graphfmri.inference.metrics import metrics_for
from graphfmri.pipeline import Analysis
from graphfmri.report import wording
from graphfmri.study.atlases import ATLAS_CITATIONS
from graphfmri.validation.arm import Arm

REFERENCES = {
    "Richiardi et al. 2010": "Richiardi J, Van De Ville D, Riesen K, Bunke H (2010). Vector space "
    "embedding of undirected graphs with fixed-cardinality vertex sequences for classification. "
    "International Conference on Pattern Recognition.",
    "Pilavci and Farrugia 2019": "Pilavci YY, Farrugia N (2019). Spectral graph wavelet transform "
    "as feature extractor for machine learning in neuroimaging. IEEE ICASSP.",
    "Hammond et al. 2011": "Hammond DK, Vandergheynst P, Gribonval R (2011). Wavelets on graphs "
    "via spectral graph theory. Applied and Computational Harmonic Analysis 30, 129-150.",
    "Shuman et al. 2015": "Shuman DI, Wiesmeyr C, Holighaus N, Vandergheynst P (2015). "
    "Spectrum-adapted tight graph wavelet and vertex-frequency frames. IEEE Transactions on Signal "
    "Processing 63, 4223-4235.",
    "Kalofolias 2016": "Kalofolias V (2016). How to learn a graph from smooth signals. AISTATS.",
    "Luo et al. 2002": "Luo B, Wilson R, Hancock E (2002). Eigenspaces for graphs. Asian "
    "Conference on Computer Vision, 487-492.",
    "Varoquaux et al. 2010": "Varoquaux G, Baronnet F, Kleinschmidt A, Fillard P, Thirion B "
    "(2010). Detection of brain functional-connectivity difference in post-stroke patients using "
    "group-level covariance modeling. MICCAI.",
    "Gama 2004": "Gama J (2004). Functional trees. Machine Learning 55, 219-250.",
    "Haufe et al. 2014": "Haufe S et al. (2014). On the interpretation of weight vectors of linear "
    "models in multivariate neuroimaging. NeuroImage 87, 96-110.",
    "Pedregosa et al. 2011": "Pedregosa F et al. (2011). Scikit-learn: machine learning in Python. "
    "Journal of Machine Learning Research 12, 2825-2830.",
}
_WAVELETS = ["Hammond et al. 2011", "Pilavci and Farrugia 2019"]
_CITED_FOR = {
    "direct": ["Richiardi et al. 2010"],
    "dissimilarity": ["Richiardi et al. 2010"],
    "spectral": ["Luo et al. 2002"],
    "tangent": ["Varoquaux et al. 2010"],
    "sgwt": _WAVELETS,
    "weighted_sgwt": _WAVELETS,
    "energy": _WAVELETS,
    "warped": ["Shuman et al. 2015"],
    "kalofolias": ["Kalofolias 2016"],
    "functional_trees": ["Gama 2004"],
}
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
}


def methods_paragraph(analysis: Analysis, with_maps: bool = False) -> str:
    sentences = [*_data(analysis), *_pipeline(analysis), *_inference(analysis)]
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
    text, plan = methods_paragraph(analysis, with_maps), analysis.plan
    of_data = [
        citation for study in plan.studies + plan.graph_studies for citation in study.citations
    ]
    atlases = [variant.value("parcellation") for variant in plan.config.variants]
    of_data += [ATLAS_CITATIONS[name] for name in atlases if name in ATLAS_CITATIONS]
    return sorted({*of_data, *(full for short, full in REFERENCES.items() if short in text)})


def _data(analysis: Analysis) -> Iterator[str]:
    plan = analysis.plan
    if plan.arms[0].study.simulated:
        yield "The data were simulated."
    yield wording.describe_data(plan)
    for study in plan.studies:
        yield from study.methods
    for arm in plan.variants:
        if (atlas := arm.variant.parcellation) and arm.variant.features.method != "voxels":
            pieces = ", split into connected pieces" * atlas.split
            name = as_text(atlas.atlas)
            yield f"The {arm.recipe.n_regions} regions were those of the {name} atlas{pieces}."


def _pipeline(analysis: Analysis) -> Iterator[str]:
    plan, arms = analysis.plan, analysis.plan.variants
    bands: dict[str, None] = {}
    wavelets: dict[str, None] = {}
    for arm in arms:
        graph, tr = arm.variant.graph, plan.subband_tr(arm)
        own = [format_band(graph.subband, tr)] if graph and graph.subband and tr else []
        own += arm.recipe.band_names() if arm.variant.features.splits_time else []
        bands |= dict.fromkeys(own)
        wavelets |= dict.fromkeys([graph.wavelet] if graph and own else [])
    if bands:
        yield (
            f"Series were split into subbands ({', '.join(bands)}) by the undecimated wavelet "
            f"transform ({', '.join(wavelets)})."
        )
    for stage, noun in (("graph", "Graphs"), ("features", "Features"), ("model", "Models")):
        if methods := _describe_stage(arms, stage):
            yield f"{noun}: {'; '.join(methods)}."
    for study in plan.graph_studies:
        yield f"A group graph was the mean over {len(study.samples)} scans of {study.description}."
    if any(arm.variant.value("graph.data") == "training" for arm in arms):
        yield "A group graph was the mean over each fold's training samples."
    for arm in arms:
        if arm.coding:
            yield f"Covariates ({', '.join(arm.coding)}) were regressed out of the features."
    if scaled := dict.fromkeys(arm.variant.features.method for arm in arms if arm.recipe.scale):
        yield f"Features ({', '.join(scaled)}) were z-scored."
    yield "Every step that learns from several samples was fitted on training rows only."


def _describe_stage(arms: list[Arm], stage: str) -> list[str]:
    by_method: dict[str, list[Any]] = {}
    for arm in arms:
        if options := getattr(arm.variant, stage):
            by_method.setdefault(options.method, []).append(options)
    described = []
    for method, used in by_method.items():
        summary = " ".join(str(type(used[0]).__doc__).split()).replace("`", "").split(". ")[0]
        summary = "from scikit-learn" if isinstance(used[0], Estimator) else summary.rstrip(".")
        details, cited = [], list(_CITED_FOR.get(method, []))
        for name in type(used[0]).model_fields:
            values = list(dict.fromkeys(as_text(getattr(options, name)) for options in used))
            idle = name == "selection" and not any(options.prototypes for options in used)
            if (
                not idle
                and name not in _SAID_ELSEWHERE
                and set(values) - {"none", "false", "keep", "0"}
            ):
                said = ["tuned" if value == "auto" else value for value in values]
                details.append(f"{name} {' or '.join(said)}")
                cited += [short for value in values for short in _CITED_FOR.get(value, [])]
        summary = summary if summary.startswith("Pearson") else summary[0].lower() + summary[1:]
        brackets = "; ".join(filter(None, [", ".join(details), *cited]))
        described.append(f"{method}, {summary}" + f" ({brackets})" * bool(brackets))
    return described


def _inference(analysis: Analysis) -> Iterator[str]:
    plan, summary = analysis.plan, analysis.summary
    config, design = plan.config, plan.arms[0].design
    yield f"Validation: {wording.describe_validation(plan)}"
    inner = f"{design.folds[0].inner.max() + 1} inner folds grouped by {design.unit_name}"
    if any(arm.is_tuned for arm in plan.variants):
        yield f"Hyperparameters were tuned in each training set on {inner}."
    if summary.selected:
        yield f"The selected estimate chose among {len(summary.variants)} variants on {inner}."
    if pooling := wording.describe_pooling(summary, metrics_for(plan.n_classes)):
        yield pooling
    unit = "draw" if config.draws > 1 else design.unit_name
    yield (
        f"95% intervals take the {unit} as the unit, with its standard error multiplied by the "
        "square root of 2 to allow for overlapping training sets."
    )
    if count := config.settings.permutations:
        yield (
            f"Scores were tested against {count} permutations ({design.scheme}), with tuning "
            "repeated in each; family-wise p-values use the best variant of each permutation."
        )
    if summary.baseline:
        yield (
            f"Variants were compared with {summary.baseline.name} by paired t-tests with the same "
            "allowance and Holm's correction."
        )
    if any(entry.shuffled for entry in summary.variants):
        yield "As a control, the analysis was repeated on graphs whose nodes were shuffled."
