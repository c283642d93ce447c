"""Every key of the config that can change a number changes the methods paragraph.

The keys come from the classes of options. A new one fails here until it has words and a case, or is
listed as changing no number.
"""

from contextlib import chdir
from functools import cache
from typing import Literal, get_args, get_origin

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from graphfmri.config.loading import load_config
from graphfmri.config.sections import SECTIONS
from graphfmri.config.settings import ExplainOptions, Settings, TableLayout
from graphfmri.data.brain.atlas_citations import ATLAS_CITATIONS
from graphfmri.data.brain.named_atlases import NAMED_ATLASES
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.data.sources.dataset import Dataset, Denoise, Events
from graphfmri.data.sources.listing import Listing
from graphfmri.methods.features.feature_method import FeatureMethod
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.graph.graph_methods import GraphMethod
from graphfmri.methods.models.estimator import Estimator
from graphfmri.methods.models.model import Model
from graphfmri.pipeline import make_plan, validate_plan
from graphfmri.report.text.methods.regions_text import describe_regions
from graphfmri.report.text.methods.statements import References
from graphfmri.report.text.methods.validation_text import describe_hold_out, describe_validation
from graphfmri.report.text.methods_text import MethodsWriter, methods_of
from graphfmri.runtime.cache import Cache
from graphfmri.runtime.executor import Executor
from tests.cases import coupled_series, ring, write_config
from tests.data.builders import noise, write_study, write_tsv

COMMON = {"dataset": Dataset, "graph": GraphMethod, "features": FeatureMethod, "model": Model}
REQUIRED = {
    "file": {"column": "graph"},
    "neurovault": {"collection": 1},
    "Ridge": {"method": "Ridge"},
}
OTHER_VALUES = [3, 7, 0.3, True, False, "x", ["rest2"], ["strength"], {"alpha": 2}]

NO_WORDS = {
    # How the results are shown.
    "name", "report", "labels", "table.rows", "table.columns",
    # Which files are the data. The paragraph names no file.
    "dataset.path", "dataset.maps", "dataset.pattern", "dataset.phenotypes", "dataset.raw",
    "dataset.events_files", "dataset.confounds_files", "graph.path",
    # These only settle a doubt that would otherwise stop the run.
    "dataset.regions", "dataset.same_units",
}  # fmt: skip
TESTED_ELSEWHERE = {
    "explain.threshold", "explain.classes", "dataset.datasets",  # test_methods_text.py
    "parcellation.networks",  # test_maps_and_spheres.py
}  # fmt: skip

# For each key: what both configs have, and then its new value.
SHUFFLABLE = ["graph={method: file, path: graph.npy}", "features=fourier"]
EDGES = ["dataset.path=edges.tsv", "dataset.maps=edges.npy", "dataset.kind=matrix", "graph=dataset"]
MATRICES = [*EDGES, "dataset.triangle=upper"]
ARRAYS = [
    "dataset.path=arrays.npz",
    "dataset.target=variable",
    "dataset.variables=[a, b]",
    "dataset.subject=row",
    "features=regions",
]
PLANNED = {
    "seed": ([], "1"),
    "exclude": (["model=[ridge, svm, logistic]"], "[{model: svm}]"),
    "over": ([], "{dataset.window: [20, 40]}"),
    "dataset.target": ([], "sex"),
    "dataset.problem": (["dataset.target=level"], "classification"),
    "dataset.positive": ([], "rest"),
    "dataset.subject": ([], "family"),
    "dataset.missing": ([], "[77]"),
    "dataset.site": ([], "none"),
    "dataset.nuisance": (["dataset.target=diagnosis", "cv.folds=12"], "keep"),
    "dataset.where": ([], "{age: {max: 30}}"),
    "dataset.recode": ([], "{rest: off}"),
    "dataset.rename": ([], "{age: years}"),
    "dataset.drop_regions": ([], "[1]"),
    "dataset.tr": ([], "2"),
    "dataset.kind": (MATRICES, "fisher_z"),
    "dataset.triangle": (MATRICES, "lower"),
    "dataset.variable": (["dataset.path=two_arrays.tsv", "dataset.variable=a"], "b"),
    "dataset.variables": (ARRAYS, "[a, c]"),
    "dataset.combine": ([], "subject"),
    "dataset.min_volumes": ([], "10"),
    "dataset.length": ([], "50"),
    "dataset.window": ([], "20"),
    "dataset.events": ([], "{}"),
    "dataset.events.column": (["dataset.events={}"], "side"),
    "dataset.events.lag": (["dataset.events={}"], "2"),
    "dataset.events.gaps": (["dataset.events={}"], "pause"),
    "dataset.events.unit": (["dataset.events={}"], "block"),
    "dataset.denoise": ([], "{columns: all}"),
    "dataset.denoise.columns": (["dataset.denoise={columns: [a]}"], "[b]"),
    "dataset.denoise.detrend": (["dataset.denoise={columns: [a]}"], "true"),
    "dataset.denoise.high_pass": (["dataset.denoise={high_pass: 0.02}"], "0.03"),
    "dataset.denoise.low_pass": (["dataset.denoise={low_pass: 0.2}"], "0.3"),
    "graph.method": ([], "covariance"),
    "graph.data": (["features=energy"], "training"),
    "graph.subband": (["graph.subband=1"], "2"),
    "graph.wavelet": (["graph.subband=1"], "haar"),
    "graph.boundary": (["graph.subband=1"], "periodic"),
    "graph.negative": ([], "zero"),
    "graph.semi_local": (["parcellation={names: regions.tsv}", "graph.semi_local=true"], "30"),
    "graph.threshold": (["graph.threshold=0.1"], "0.2"),
    "graph.density": (["graph.density=0.5"], "0.6"),
    "graph.knn": (["graph.knn=2"], "3"),
    "graph.binary": (["graph.knn=2"], "true"),
    "graph.shuffles": ([*SHUFFLABLE, "graph.shuffles=1"], "2"),
    "features.method": ([], "logarithm"),
    "model.method": ([], "logistic"),
    "model.harmonize": ([], "combat"),
    "model.centre": ([], "subject"),
    "model.covariates": (["model.covariates=[age]"], "[age, level]"),
    "model.categorical": (["model.covariates=[level]"], "[level]"),
    "model.scale": ([], "false"),
    "model.select": (["model.select=3"], "4"),
    "model.pca": (["model.pca=3"], "4"),
    "model.priors": ([], "training"),
    "cv.method": (["cv={}"], "leave_one_subject_out"),
    "cv.inner": ([], "3"),
    "cv.holdout": (["cv.holdout={sex: f}"], "{sex: m}"),
    "cv.group": ([], "family"),
    "cv.within_subject": (["cv.group=session"], "true"),
    "cv.training_subjects": (["cv.training_subjects=[4, all]"], "[6, all]"),
    "cv.folds": ([], "4"),
    "cv.repeats": ([], "2"),
    "cv.test_size": (["cv={method: split}"], "0.3"),
    "permutations": (["permutations=3"], "4"),
    "baseline": (["model.pca=[2, 3]", "baseline={model.pca: 2}"], "{model.pca: 3}"),
    "selected": (["model.pca=[2, 3]"], "true"),
    "table.metrics": ([], "[auc]"),
}
FITTED = {"graph.shuffles", "permutations", "baseline", "selected", "table.metrics"}
SURFACE = {"left": "l.annot", "right": "r.annot"}
ATLASES = {
    "atlas": ({"atlas": "aal"}, "msdl"),
    "resolution": ({"atlas": "basc", "resolution": 64}, 122),
    "version": ({"atlas": "basc", "resolution": 64}, "asym"),
    "radius": ({"atlas": "power"}, 8),
    "split": ({"atlas": "aal"}, True),
    "mask": ({"atlas": "aal"}, "mask.nii"),
    "names": ({"atlas": "own.nii"}, "names.tsv"),
    "mesh": ({"atlas": SURFACE}, SURFACE),
    "join": ({"join": ["aal", "power"]}, ["power", "aal"]),
}


def methods_classes():
    """Yield the section, name and class of every source and method."""
    for section in COMMON:
        for name, options in SECTIONS[section].classes.items():
            yield section, name, options
    yield "model", "Ridge", Estimator


def own_keys():
    """Yield the options that a single method or source has, and must put into its own words."""
    for section, name, options in methods_classes():
        for field in options.model_fields.keys() - COMMON[section].model_fields.keys():
            if f"{section}.{field}" not in {*NO_WORDS, *TESTED_ELSEWHERE, *PLANNED}:
                yield section, name, options, field


def words_of(options):
    cite = References().cite
    if isinstance(options, Dataset):
        listing = Listing(pd.DataFrame(), row_names=[], table_name="", description="")
        return (
            options.in_words(listing, cite),
            options.preprocessing_in_words(listing, cite),
            options.regions_in_words(cite),
        )
    if isinstance(options, FeatureMethod):
        return options.in_words(GraphBuilder(n_nodes=4, networks=np.arange(4) % 2), cite)
    return options.in_words(cite)


def literals(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [value for part in get_args(annotation) for value in literals(part)]


def test_every_key_is_accounted_for():
    classes = {"": [Settings], "table.": [TableLayout], "explain.": [ExplainOptions]}
    classes |= {"dataset.events.": [Events], "dataset.denoise.": [Denoise]}
    classes |= {f"{section}.": list(rules.classes.values()) for section, rules in SECTIONS.items()}
    classes["parcellation."] = [Parcellation]
    classes["model."].append(Estimator)
    keys = {
        prefix + field
        for prefix, of_section in classes.items()
        for options in of_section
        for field in options.model_fields
    }
    covered = {*NO_WORDS, *TESTED_ELSEWHERE, *PLANNED, "table", "explain", "dataset.source"}
    covered |= {f"parcellation.{field}" for field in ATLASES}
    covered |= {f"{section}.{field}" for section, _, _, field in own_keys()}
    assert keys == covered


def test_every_method_and_download_has_words_of_its_own():
    for section, name, options in methods_classes():
        is_the_users_data = name in ("table", "files", "pooled")
        assert is_the_users_data or options.in_words is not COMMON[section].in_words, name


def test_each_value_of_a_methods_own_option_has_other_words():
    for _, name, options, field in own_keys():
        base = REQUIRED.get(name, {}) | ({"prototypes": 5} if name == "dissimilarity" else {})
        values = [*literals(options.model_fields[field].annotation), *OTHER_VALUES]
        words = {}
        for value in values:
            try:
                changed = options.model_validate(base | {field: value})
            except ValidationError:
                continue
            words[repr(getattr(changed, field))] = words_of(changed)
        assert len(set(words.values())) == len(words), (name, field)
        assert {*words.values()} - {words_of(options.model_validate(base))}, (name, field)


def test_every_named_atlas_is_cited():
    assert ATLAS_CITATIONS.keys() == NAMED_ATLASES.keys()


def test_a_method_without_words_is_told_by_its_name_and_options():
    class Strength(FeatureMethod):
        method: Literal["strength"] = "strength"
        clip: float = 0.05

    assert "strength" in words_of(Strength()).parts[0]
    assert words_of(Strength()) != words_of(Strength(clip=0.1))


@pytest.fixture(scope="module")
def text_of(tmp_path_factory):
    """Return a function that gives the methods of one small study after some `--set` changes."""
    folder = tmp_path_factory.mktemp("study")
    series = coupled_series(n_subjects=12, n_regions=6, n_volumes=60)
    person = np.arange(24) // 2
    columns = {
        "subject": person,
        "group": ["rest", "task"] * 12,
        "family": person // 2,
        "session": person // 2,
        "site": np.array(["north", "south"])[person // 6],
        "diagnosis": np.array(list("aaaaababbbbb"))[person],
        "sex": np.array(["f", "m"])[person % 2],
        "age": 20 + person,
        "level": person % 3,
        "events": "events.tsv",
        "confounds": "confounds.tsv",
    }
    table = write_study(folder, series, **columns)
    events = {"onset": [0, 25], "duration": 15, "trial_type": ["a", "b"], "side": ["l", "r"]}
    write_tsv(folder / "events.tsv", events)
    write_tsv(folder / "confounds.tsv", pd.DataFrame(noise(0, 60, 2), columns=["a", "b"]))
    write_tsv(folder / "regions.tsv", {"name": list("abcdef"), "x": range(6), "y": 0, "z": 0})
    np.save(folder / "graph.npy", ring(6))
    write_tsv(folder / "edges.tsv", {"subject": person, "group": columns["group"]})
    np.save(folder / "edges.npy", noise(1, 24, 15) / 5)
    cohorts = {name: noise(seed, 8) for seed, name in enumerate("abc")}
    np.savez(folder / "arrays.npz", subject=np.arange(8), **cohorts)
    for row, scan in enumerate(series):
        np.savez(folder / f"{row}.npz", a=scan, b=scan[::-1])
    files = [f"{row}.npz" for row in range(24)]
    write_tsv(folder / "two_arrays.tsv", columns | {"file": files})
    dataset = {"path": table.name, "target": "group", "tr": 1, "regions": 6, "denoise": "none"}
    config = {
        "dataset": {"source": "table", **dataset},
        "graph": {"method": "correlation"},
        "features": {"method": "direct"},
        "model": {"method": "ridge"},
        "cv": {"folds": 3},
    }
    path = write_config(folder, config)
    executor = Executor(Cache(folder / "cache"))

    @cache
    def text_of(*changes, fitted=False):
        with chdir(folder):
            plan = make_plan(load_config(path, changes), executor)
        if fitted:
            return methods_of(validate_plan(plan, executor)).paragraphs
        writer = MethodsWriter(plan)
        validation = [*describe_hold_out(plan), *describe_validation(plan)]
        pieces = [*writer.data_and_graphs(), writer.features(), writer.models(), validation]
        return writer.finish(*pieces).paragraphs

    text_of.plan = make_plan(load_config(path), executor)
    return text_of


@pytest.mark.parametrize("key", PLANNED)
def test_a_shared_key_changes_the_text(text_of, key):
    base, value = PLANNED[key]
    fitted = key in FITTED
    assert text_of(*base, fitted=fitted) != text_of(*base, f"{key}={value}", fitted=fitted)


@pytest.mark.parametrize("key", ATLASES)
def test_a_key_of_the_atlas_changes_the_text(text_of, key):
    (variant,) = text_of.plan.config.variants
    selection = text_of.plan.inputs.fetch(variant.dataset)
    (study,) = text_of.plan.studies

    def phrases(options):
        atlas = Parcellation.model_validate(options)
        statements = describe_regions(atlas, None, selection, study, References().cite)
        return [statement.phrase for statement in statements]

    base, value = ATLASES[key]
    assert phrases(base) != phrases(base | {key: value})
