"""Loading, overriding and expanding a config, and the files that are generated from its schema."""

import json
from pathlib import Path

import jsonschema
import pytest

from graphfmri import InputError
from graphfmri.config.document import parse_yaml, to_yaml
from graphfmri.config.loading import load_config
from graphfmri.config.reference import json_schema, reference_page
from graphfmri.numerics.graphs.kernels import KERNELS

ROOT = Path(__file__).parents[2]
SHIPPED = [*ROOT.glob("configs/*.yaml"), *ROOT.glob("benchmarks/studies/*.yaml")]
BASE = "dataset: simulated_blocks\nfeatures: direct\nmodel: ridge\n"


@pytest.fixture
def load(tmp_path):
    def loaded(text, *changes, **options):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "c.yaml", changes, **options)

    return loaded


def names(config):
    return [variant.name for variant in config.variants]


def test_lists_expand_unused_stages_merge_and_literals_stay(load):
    config = load(
        "dataset: simulated_blocks\n"
        "graph: {subband: [none, 2]}\n"
        "features: [regions, direct, multiband]\n"
        "model: {method: ridge, covariates: [age, sex], alpha: {tune: [1e-3, 1]}}\n"
    )
    assert names(config) == [
        "regions,ridge",
        "direct,ridge",
        "multiband,ridge",
        "subband=2,direct,ridge",
    ]
    assert config.axes == ["graph.subband", "features"]
    assert config.variants[0].model.covariates == ["age", "sex"]
    assert config.variants[0].model.alpha.tune == [0.001, 1]


def test_ids_with_leading_zeros_and_the_word_no_stay_text(load):
    config = load(BASE, "dataset.where={subject: [010, no, 2020-01-01]}")
    assert config.variants[0].dataset.where == {"subject": ["010", "no", "2020-01-01"]}


def test_paths_expand_and_are_relative_to_the_config(load, tmp_path, monkeypatch):
    monkeypatch.setenv("STUDY", "pilot")
    config = load(BASE, "dataset={source: table, path: '${STUDY}\\a.tsv', maps: ~/m.npy}")
    assert config.variants[0].dataset.path == tmp_path / "pilot/a.tsv"
    assert config.variants[0].dataset.maps == Path.home() / "m.npy"


def test_set_reaches_only_the_methods_that_have_the_option(load):
    config = load(BASE, "model=[svm, ridge]", "model.C=1e-2", "cv.folds=3")
    assert config.variants[0].model.C == 0.01
    assert (config.variants[1].model.alpha, config.cv.folds) == ("auto", 3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_loads(load, encoding):
    assert names(load(BASE.replace("\n", "\r\n").encode(encoding))) == ["direct,ridge"]


def test_sweep_varies_kernels_by_default_and_keeps_other_options(load):
    wavelets = load(BASE, "features=[regions, sgwt]", sweep=True)
    assert [v.axes["features.kernel"] for v in wavelets.variants] == ["", *KERNELS]
    assert len(load(BASE, "graph.subband=2", sweep=True).variants) == 5
    models = load(BASE, "model.pca=3", sweep=True, over=["model=svm,mlp"])
    assert [(v.model.method, v.model.pca) for v in models.variants] == [("svm", 3), ("mlp", 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "modle: svm", "line 4: unknown key 'modle'. Did you mean 'model'"),
        (BASE + "model: svm", "line 4: 'model' is already set on line 3"),
        (
            BASE + "graph:\n  method: correlation\n  subbands: 2",
            "line 6: graph.subbands .* mean 'subband'",
        ),
        (BASE + "graph:\n- correlation\n- corelation", "line 6: .* Did you mean 'correlation'"),
        (BASE + "graph: {subband: 0}", "line 4: graph.subband should be greater .* not 0"),
        (BASE + "graph: {wavelet: bior1.3}", "line 4: .*not an orthogonal wavelet"),
        (
            BASE + "graph: {data: {source: adhd, subjcts: 3}}",
            "line 4: graph.data.subjcts .* 'subjects'",
        ),
        (BASE + "graph: {data: adhd}", "line 4: .*each sample's own graph"),
        (BASE + "graph: {binary: true}", "all ones"),
        (BASE + "cv: {method: leave_one_group_out}", "line 4: .*add `group`"),
        (BASE + "exclude: [{feature: direct}]", "line 4: unknown key 'feature'"),
        (BASE + "exclude: [{model: rige}]", "line 4: .*Did you mean 'ridge'"),
        (BASE + "exclude: [{dataset.subject: s1}]", "use `dataset.where`"),
        (BASE + "exclude: [{dataset: {subject: s1}}]", "use `dataset.where`"),
        (BASE + "exclude: [{model: ridge}]", "excludes every variant"),
        (BASE + "baseline: {model: svm}", "line 4: baseline must name one variant"),
        (BASE + "table: {row: model}", "line 4: table.row .* mean 'rows'"),
        (BASE + "over: {cv.folds: [2, 3]}", "share their folds"),
        (BASE + "seed: [1\n", "line 4: not valid YAML"),
        (BASE + "name: !!python/object/apply:os.getcwd []", "line 4: not valid YAML"),
        (
            BASE.replace("ridge", "{method: ridge, alpha: big}"),
            "line 3: model.alpha should be .*'auto'.*not 'big'",
        ),
        (
            BASE.replace("ridge", "{method: ridge, alpha: {tune: [-1]}}"),
            "model.alpha.tune should be greater",
        ),
        (BASE.replace("ridge", "os.system"), "unknown model method"),
        (BASE.replace("ridge", "{method: SVC, params: {kernal: rbf}}"), "Did you mean 'kernel'"),
        (BASE.replace("direct", "fourier"), "give graph.data"),
        (BASE.replace("direct", "tangent") + "graph: {knn: 3}", "whole correlation"),
        (BASE.replace("direct", "{method: sgwt, kernel: spline, filters: 3}"), "at least 4"),
        (
            BASE.replace("simulated_blocks", "{source: table, path: '${UNSET_NAME}/a'}"),
            "UNSET_NAME is not set",
        ),
        (
            BASE.replace("simulated_blocks", "{source: song, events: {lags: 1}}"),
            "dataset.events.lags .* 'lag'",
        ),
        ("name: x", "dataset needs a `source`"),
        ("- 1", "expected keys"),
    ],
)
def test_a_wrong_config_names_the_line_and_the_remedy(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_every_problem_is_reported_at_once(load):
    with pytest.raises(InputError) as caught:
        load("dataset: sung\nfeatures: diret\nmodel: svn\nseeed: 1\n", "cv.fold=3")
    assert len(caught.value.problems) == 5
    assert caught.value.problems[-1].startswith("--set cv.fold:")


ALIASES = "a0: &a0 [1, 1]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)
)
MANY = list(range(1, 100))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "#" * 2_000_000, "at most 1,000,000 bytes"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested more than"),
        (ALIASES, "aliases written out"),
        ("a: &a [*a]", "contains itself"),
        (BASE + f"graph: {{knn: {MANY}, threshold: {MANY}, semi_local: {MANY}}}", "2,000 variants"),
        (
            BASE.replace("ridge", f"{{method: ridge, pca: {MANY}}}") + f"graph: {{knn: {MANY}}}",
            "2,000 variants",
        ),
    ],
    ids=["bytes", "depth", "aliases", "cycle", "one stage", "across stages"],
)
def test_a_config_past_a_limit_is_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_configs_fit_the_schema_and_resolve_to_themselves(path, load):
    jsonschema.validate(parse_yaml(path.read_bytes(), path.name), json.loads(json_schema()))
    config = load_config(path, sweep=True)
    again = load(to_yaml(config.resolved))
    assert again.variants == config.variants
    assert again.resolved == config.resolved


def test_the_schema_rejects_an_unknown_option():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(
            parse_yaml(BASE + "graph: {subbands: 1}", ""), json.loads(json_schema())
        )


def test_generated_files_are_current():
    """`make reference` writes them."""
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == reference_page()
    assert json.loads((ROOT / "configs/graphfmri.schema.json").read_bytes()) == json.loads(
        json_schema()
    )


def test_a_list_of_methods_takes_overrides_one_by_one(load):
    config = load(BASE, "model={method: [svm, ridge]}", "model.C=2")
    assert [variant.value("model.C") for variant in config.variants] == [2, None]


def test_a_sweep_over_atlases_drops_what_belongs_to_one(load):
    text = BASE + "parcellation: {atlas: basc, resolution: 122}"
    config = load(text, sweep=True, over=["parcellation=aal,basc"])
    assert [variant.parcellation.resolution for variant in config.variants] == [None, 122]


def test_variants_that_differ_never_read_alike(load, tmp_path):
    config = load(BASE, "model=[ridge, {method: ridge, scale: false}]")
    assert names(config) == ["direct,ridge", "direct,ridge,scale=false"]
    text = BASE.replace("simulated_blocks", "{source: table, path: a.tsv}")
    config = load(text, sweep=True, over=["dataset.path=x/a.tsv,y/a.tsv", "dataset.denoise=none"])
    assert names(config) == ["path=a.tsv,direct,ridge", "path=a.tsv#2,direct,ridge"]
    assert config.resolved["over"]["dataset.path"][1] == str(tmp_path / "y/a.tsv")
