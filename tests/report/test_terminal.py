"""What the terminal shows, and that the finding agrees with what ran."""

import re

import numpy as np
import pytest
from typer.testing import CliRunner

import graphfmri
from graphfmri.cli import app
from graphfmri.report.text import number_formats
from tests.cases import analyse, map_study, ring, score, write_config

CLASSES = np.arange(60) % 2
HOLDOUT = {"folds": 3, "holdout": {"part": "test"}}


def study(folder, effect=1.0, **columns):
    maps = np.random.default_rng(0).normal(size=(60, 12))
    maps[:, :3] += effect * CLASSES[:, None]
    columns |= {
        "y": np.where(CLASSES, "patient", "control"),
        "part": ["train"] * 40 + ["test"] * 20,
    }
    return map_study(folder, maps, ring(12), **columns) | {"cv": {"folds": 3}}


def prose(text):
    return " ".join(text.split())


def n_tables(text):
    return len(re.findall(r"^--+ ", text, re.MULTILINE))


def row(text, name):
    (line,) = re.findall(rf"^(?:\S* +)?{re.escape(name)}  .*", text, re.MULTILINE)
    return line


def test_the_one_table_is_the_hold_outs_with_its_tests_and_controls(tmp_path):
    config = study(tmp_path) | {"features": ["regions", "sgwt"], "cv": HOLDOUT}
    config["graph"]["shuffles"] = 2
    config |= {"baseline": {"features": "regions"}, "permutations": 39, "report": False}
    results = graphfmri.run(config, out=tmp_path / "out", jobs=1)
    brief = results.brief
    assert n_tables(brief) == 1 < n_tables(results.table)
    assert max(map(len, brief.splitlines())) <= 100
    assert "Hold-out scores" in brief
    assert "chosen by cross-validation, without the hold-out" in prose(brief)
    assert "at least 19 shuffles, and only 2 were run" in prose(brief)
    assert row(brief, "majority class")

    accuracy = score(results, "accuracy", "sgwt,ridge", "test")
    p_value = score(results, "accuracy", "sgwt,ridge", "test", "p_familywise")
    (paired,) = results.comparisons.query("split == 'test' and metric == 'accuracy'").itertuples()
    cells = re.split("  +", row(brief, "SGWT"))
    assert cells[1].startswith(f"{accuracy:.1%}")
    assert cells[2] == number_formats.p_value(p_value)
    assert float(cells[3].split()[0]) == pytest.approx(100 * paired.difference, abs=0.05)
    assert cells[4] == number_formats.p_value(paired.p_holm)

    _, finding, *_ = brief.split("\n\n")
    markdown = (results.folder / "table.md").read_text(encoding="utf-8")
    assert markdown.split("\n\n")[1] == prose(finding)


@pytest.mark.parametrize(
    ("permutations", "effect", "words"),
    [
        (0, 3, r"better than chance, judging by the interval .* No permutation test was run\."),
        (9, 3, r"better than chance, judging by .* at least 19 permutations, and only 9 were run"),
        (19, 3, r"better than chance \(p = 0\.050, 19 permutations\)"),
        (19, 0, r"cannot be told from chance \(p = [01]\.\d+, 19 permutations\)"),
    ],
)
def test_the_finding_says_what_its_verdict_rests_on(tmp_path, permutations, effect, words):
    brief = prose(analyse(study(tmp_path, effect), permutations=permutations).brief)
    assert re.search(words, brief)
    assert ("No permutation test" in brief) == (permutations == 0)


@pytest.mark.parametrize("permutations", [0, 9, 99])
def test_only_a_test_that_ran_is_said_to_be_corrected(tmp_path, permutations):
    config = study(tmp_path, effect=3) | {"features": ["regions", "sgwt"]}
    brief = prose(analyse(config, permutations=permutations).brief)
    assert ("The test is corrected" in brief) == (permutations == 99)
    assert "and may be too high" in brief


@pytest.mark.parametrize("covariates", [[], ["age"]])
def test_the_terminal_explains_the_second_score_that_covariates_bring(tmp_path, covariates):
    config = study(tmp_path, age=np.arange(60))
    brief = prose(analyse(config, model={"method": "ridge", "covariates": covariates}).brief)
    assert ("with the model's prediction added" in brief) == bool(covariates)
    assert ("its score differs from that in this table" in brief) == bool(covariates)


@pytest.mark.parametrize(
    ("features", "baseline", "words"),
    [
        (
            ["regions", "global_mean"],
            "global_mean",
            " did better than the baseline, 'Global mean'",
        ),
        (["regions", "global_mean"], "regions", "The other variant did significantly worse"),
        (["regions", "fourier"], "fourier", "not make them equal"),
        (["regions", "fourier"], "regions", "not make them equal"),
    ],
)
def test_the_finding_compares_with_the_baseline(tmp_path, features, baseline, words):
    maps = np.random.default_rng(0).normal(size=(60, 12))
    config = map_study(tmp_path, maps, ring(12), y=maps[:, 0] - maps[:, 1])  # RMSE: less is better
    model = {"method": "ridge", "alpha": 1, "scale": False}
    results = analyse(config, features=features, model=model, baseline={"features": baseline})
    assert words in prose(results.brief)


def test_a_baseline_that_was_chosen_for_the_hold_out_is_not_compared_with_itself(tmp_path):
    maps = np.random.default_rng(0).normal(size=(60, 12))
    part = ["train"] * 40 + ["test"] * 20
    config = map_study(tmp_path, maps, y=maps[:, 0] - maps[:, 1], part=part) | {"cv": HOLDOUT}
    config |= {"features": ["regions", "global_mean"], "baseline": {"features": "regions"}}
    brief = prose(analyse(config, selected=True).brief)
    assert "The chosen variant, 'Regions', is also the baseline." in brief
    assert "did not differ" not in brief


def test_a_large_sweep_shows_its_best_variants_and_the_baseline(tmp_path):
    config = study(tmp_path) | {"baseline": {"features.modes": 2, "model.scale": True}}
    config["features"] = {"method": "fourier", "modes": list(range(2, 11))}
    results = analyse(config, model={"method": "ridge", "scale": [True, False]}, selected=True)
    ranks = re.findall(r"^(\d+)  ", results.brief, re.MULTILINE)
    assert ranks[:10] == [str(rank) for rank in range(1, 11)]
    assert len(ranks) <= 11
    assert "of the 18 variants, ranked by cross-validated accuracy" in prose(results.brief)
    assert "baseline" in row(results.brief, "2 modes, scaled")
    assert row(results.brief, "selected")


def test_warnings_stay_in_the_terminal_and_details_do_not(tmp_path):
    site = np.where(np.arange(60) % 10 < 2, 1 - CLASSES, CLASSES)
    config = study(tmp_path, site=site, age=np.arange(60))
    config["dataset"] |= {"nuisance": "keep", "where": {"age": {"min": 2}}}
    config |= {"features": ["regions", "fourier"], "cv": HOLDOUT, "permutations": 9}
    results = analyse(config, model={"method": "ridge", "covariates": "age", "scale": False})
    for words in (
        "site was NOT removed",
        "left out 2 samples",
        "With 9 permutations, no p-value can be below",
        "Do the best variant's features add to age in the hold-out?",
        "(1) Mathematically the same as regions",
    ):
        assert words in prose(results.brief)
    assert "(1)" in row(results.brief, "Fourier")
    for words in ("Intervals are approximate", "PPV and NPV", "site explains"):
        assert words in results.table
        assert words not in prose(results.brief)


def test_a_covariate_value_that_training_lacks_is_named(tmp_path):
    config = study(tmp_path, scanner=["a", "a", "b", "b"] * 14 + ["a", "b", "b", "rare"])
    config["dataset"]["site"] = "none"
    brief = prose(analyse(config, model={"method": "ridge", "covariates": "scanner"}).brief)
    assert "could not be corrected for scanner" in brief
    assert "had their value: rare." in brief


def test_a_pivot_stays_a_pivot(tmp_path):
    config = study(tmp_path) | {"features": ["regions", "sgwt"], "model": ["ridge", "logistic"]}
    brief = analyse(config, table={"columns": "model", "metrics": ["auc", "accuracy"]}).brief
    assert n_tables(brief) == 1
    assert re.search(r"^Features +ridge +logistic$", brief, re.MULTILINE)
    assert "majority class (AUC 0.500)" in brief


def test_explain_and_predict_print_one_table_and_each_note_once(tmp_path):
    config = study(tmp_path, effect=2) | {"permutations": 99, "report": False}
    path = write_config(tmp_path, config)
    options = ["--jobs", "1", "--out", str(tmp_path / "out")]
    explained = CliRunner().invoke(app, ["explain", str(path), *options])
    assert explained.stdout.startswith("maps\n\nAfter family-wise correction, 3 single regions")
    assert n_tables(explained.stdout) == 1
    assert "table.md" in explained.stderr

    model = graphfmri.fit(config, out=tmp_path / "model", jobs=1)
    maps = np.random.default_rng(1).normal(size=(12, 12))
    new = map_study(tmp_path / "new", maps, y=["control", "patient"] * 5 + [None] * 2)
    predicted = CliRunner().invoke(
        app, ["predict", str(model), str(write_config(tmp_path, new)), *options]
    )
    assert predicted.stdout.startswith("maps\n\nOn the new data, the saved model had")
    assert n_tables(predicted.stdout) == 1
    assert prose(predicted.output).count("have no target") == 1
    assert "have no target" in (tmp_path / "out/table.md").read_text(encoding="utf-8")


def test_the_caveat_on_an_interval_follows_the_score_whose_interval_includes_chance(tmp_path):
    # People's own levels dominate the error, so only the correlation within people is clear.
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(20), 8)
    maps = rng.normal(size=(160, 4))
    target = maps[:, 0] + 2 * rng.normal(size=20)[person]
    config = map_study(tmp_path, maps, subject=person, y=target) | {"permutations": 99}
    finding = prose(analyse(config).brief)
    on_the_error, on_the_correlation = finding.split("It had a Pearson correlation within people")
    assert "includes chance" in on_the_error
    assert "is better than chance" in on_the_correlation
    assert "includes chance" not in on_the_correlation
