"""The numbers in a report's figures, read back from Matplotlib and compared with the frames."""

import re
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import Collection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from scipy.integrate import trapezoid
from sklearn.metrics import roc_curve

import graphfmri
from graphfmri.report import html
from graphfmri.report.figures import drawing, fonts, roc_figure
from tests.cases import coupled_series, map_study, ring, score, series_study
from tests.data.builders import write_tsv


class Report(NamedTuple):
    results: object
    exhibits: dict
    page: str

    def axes(self, name):
        return self.exhibits[name].figure.axes[0]

    def legend(self, name):
        return [text.get_text() for text in self.exhibits[name].figure.legends[0].get_texts()]

    def labelled(self, name, start):
        """The figure's one artist whose label starts so."""
        children = self.axes(name).get_children()
        (artist,) = [child for child in children if str(child.get_label()).startswith(start)]
        return artist

    def dots(self, name):
        """A forest plot's values, from the top."""
        collections = [c for c in self.axes(name).collections if not c.get_label().startswith("_")]
        points = np.concatenate([collection.get_offsets() for collection in collections])
        return points[points[:, 1].argsort(), 0].tolist()


def report_of(config, folder, command=graphfmri.run):
    """Run the config, and keep its figures as objects without rendering them."""
    exhibits = {}
    render_section = html._render_section

    def keep(section):
        exhibits.update({exhibit.name: exhibit for exhibit in section.exhibits})
        return render_section(section)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHFMRI_CACHE", str(folder / "cache"))
        patch.setattr(html, "render", lambda figure: {"png": b"", "svg": b""})
        patch.setattr(html, "_render_section", keep)
        results = command(config, out=folder / "out", jobs=1)
    page = (folder / "out/report.html").read_text(encoding="utf-8")
    assert drawing.NOT_DRAWN not in page
    return Report(results, exhibits, page)


CORRECTED = "nuisance=auto,regions,ridge"
UNCORRECTED = "nuisance=keep,regions,ridge"


@pytest.fixture(scope="module")
def confounded(tmp_path_factory):
    """Two classes in repeated folds. The variant that keeps the site has the higher score."""
    folder = tmp_path_factory.mktemp("confounded")
    random = np.random.default_rng(0)
    site = np.arange(120) % 2
    y = (random.random(120) < 0.2 + 0.6 * site).astype(int)
    maps = random.normal(size=(120, 8)) + 2 * site[:, None] * [1, -1, 0, 0, 0, 0, 0, 0]
    maps[:, 2] += 1.3 * y
    motion = random.uniform(0.05, 0.2, 120)
    config = map_study(folder, maps, y=y, site=np.array(["a", "b"])[site], mean_fd=motion) | {
        "over": {"dataset.nuisance": ["auto", "keep"]},
        "cv": {"folds": 4, "repeats": 3},
        "baseline": {"dataset.nuisance": "auto"},
        "permutations": 39,
        "table": {"metrics": ["auc", "accuracy"]},
    }
    return report_of(config, folder)


@pytest.fixture(scope="module")
def held_out(tmp_path_factory):
    """A quantity with a hold-out, `selected`, kernels and shuffled graphs."""
    folder = tmp_path_factory.mktemp("held_out")
    random = np.random.default_rng(1)
    maps = random.normal(size=(90, 12))
    y = maps[:, 0] + 0.5 * random.normal(size=90)
    rows = np.arange(90)
    split = np.where(rows < 60, "train", "test")
    config = map_study(folder, maps, ring(12), y=y, subject=rows // 3, split=split) | {
        "features": ["regions", {"method": "sgwt", "kernel": ["meyer", "spline"]}],
        "cv": {"folds": 3, "holdout": {"split": "test"}},
        "baseline": {"features": "regions"},
        "permutations": 19,
        "selected": True,
    }
    config["graph"]["shuffles"] = 2
    return report_of(config, folder)


@pytest.fixture(scope="module")
def three_classes(tmp_path_factory):
    """Random splits, so that the classes' sizes differ between repeats; and training sizes."""
    folder = tmp_path_factory.mktemp("three_classes")
    random = np.random.default_rng(2)
    y = random.integers(3, size=120)
    maps = random.normal(size=(120, 6)) + 1.5 * np.eye(6)[y]
    config = map_study(folder, maps, y=np.array(list("abc"))[y], subject=np.arange(120) // 4)
    config["cv"] = {
        "method": "split",
        "test_size": 0.3,
        "repeats": 3,
        "training_subjects": [10, 20],
    }
    return report_of(config, folder)


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explained")
    names = {"name": list("abcdefgh"), "network": list("xxyyyzzz")}
    config = series_study(folder, coupled_series(12, coupling=2)) | {"permutations": 99}
    config["parcellation"] = {"names": str(write_tsv(folder / "names.tsv", names))}
    return report_of(config, folder, graphfmri.explain)


def test_quality_counts_each_sample_once(confounded):
    assert len(confounded.results.quality) == 240
    for axes in confounded.exhibits["quality"].figure.axes:
        assert sum(bar.get_height() for bar in axes.patches) == 120


def area_under(line):
    return trapezoid(line.get_ydata(), line.get_xdata()) / 100**2


def test_the_area_under_the_roc_curve_is_the_tables_auc(confounded):
    auc = score(confounded.results, "auc", CORRECTED)
    curve = confounded.axes("roc").lines[0]
    assert area_under(curve) == pytest.approx(auc, abs=1e-12)
    assert curve.get_label().endswith(f"(AUC {auc:.3f})")


def best_variant(report, metric):
    scores = report.results.scores
    return scores.variant[scores.value[scores.metric == metric].idxmax()]


def test_each_class_has_its_own_auc_and_sensitivity(three_classes):
    variant = best_variant(three_classes, three_classes.results.scores.metric[0])
    classes = three_classes.results.classes
    cells = np.reshape(
        [text.get_text() for text in three_classes.axes("predictions").texts], (3, 3)
    )
    for code, row in enumerate(classes[classes.variant == variant].to_dict("records")):
        curve = three_classes.labelled("roc", f"{row['class']} (AUC {row['auc']:.3f})")
        assert area_under(curve) == pytest.approx(row["auc"], abs=1e-12)
        assert cells[code, code] == f"{row['sensitivity']:.1%}"
    mean = three_classes.labelled("roc", "Mean")
    assert area_under(mean) == pytest.approx(score(three_classes.results, "auc", variant))


def test_one_curve_equals_scikit_learn_even_with_ties():
    random = np.random.default_rng(0)
    is_positive = random.random(50) < 0.4
    scores = (random.normal(size=50) + is_positive).round()
    expected = roc_curve(is_positive, scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(roc_figure._curve(is_positive, scores), expected)


def test_the_confusion_matrix_has_the_tables_rates_and_class_sizes(confounded):
    axes = confounded.axes("predictions")
    shares, counts = np.array([text.get_text().split() for text in axes.texts]).T
    assert shares[0] == f"{score(confounded.results, 'specificity', CORRECTED):.1%}"
    assert shares[3] == f"{score(confounded.results, 'sensitivity', CORRECTED):.1%}"
    predictions = confounded.results.predictions.query("variant == @CORRECTED")
    expected = pd.crosstab(predictions.y_true, predictions.y_pred) / 3
    counts = [float(count.strip("()")) for count in counts]
    np.testing.assert_allclose(counts, expected.to_numpy().ravel(), atol=0.05)
    sizes = confounded.results.classes.query("variant == @CORRECTED").n_samples
    for label, size in zip(axes.get_yticklabels(), sizes, strict=True):
        assert label.get_text().endswith(f"(n = {size})")


def test_a_variant_that_keeps_a_confound_is_not_on_top(confounded):
    corrected = score(confounded.results, "auc", CORRECTED)
    uncorrected = score(confounded.results, "auc", UNCORRECTED)
    assert uncorrected > corrected
    assert confounded.dots("scores")[:2] == [corrected, uncorrected]
    assert confounded.labelled("scores", "Confound left in").get_offsets()[0, 0] == uncorrected
    chance = confounded.labelled("scores", "Chance").get_label().removeprefix("Chance: ")
    assert chance in re.search('class="finding">(.*)', confounded.page)[1]


def test_the_permutation_figure_is_of_the_findings_variant_and_first_repeat(confounded):
    results = confounded.results
    folds = results.folds.query("variant == @CORRECTED and repeat == repeat.min()")
    line = confounded.labelled("permutations", "True labels, first of 3 repeats")
    assert line.get_xdata()[0] == pytest.approx(folds.auc.mean())
    assert confounded.labelled("permutations", "Permuted").get_data().values.sum() == 39
    caption = confounded.exhibits["permutations"].caption
    p_familywise = score(results, "auc", CORRECTED, column="p_familywise")
    assert f"family-wise p = {p_familywise:.3f}" in caption
    assert f"The table's {score(results, 'auc', CORRECTED):.3f} is the mean" in caption


def test_the_permutations_beyond_the_line_give_the_p_value(tmp_path):
    """People who differ between conditions in their own ways make raw scores a poor guide to p."""
    random = np.random.default_rng(0)
    person = np.arange(48) // 4
    is_task = np.arange(48) % 2
    maps = random.normal(size=(48, 6)) + is_task[:, None] * random.normal(0.4, 1, (12, 6))[person]
    config = map_study(tmp_path, maps, y=np.array(["rest", "task"])[is_task], subject=person)
    config |= {"permutations": 99, "cv": {"folds": 4}, "table": {"metrics": ["auc"]}}
    report = report_of(config, tmp_path)

    _scores, statistic = report.exhibits["permutations"].figure.axes
    counts, edges, _ = statistic.patches[0].get_data()
    observed = statistic.lines[0].get_xdata()[0]
    n_beyond = round(100 * score(report.results, "auc", column="p_value")) - 1
    assert counts.sum() == 99
    assert counts[edges[:-1] >= observed].sum() <= n_beyond <= counts[edges[1:] >= observed].sum()
    assert "lower panel" in report.exhibits["permutations"].caption


def test_a_map_says_on_the_figure_what_a_positive_value_means(held_out):
    assert held_out.axes("map_1_regions").get_xlabel() == "pattern (positive: higher y)"


def test_each_site_has_the_score_of_its_row(confounded):
    sites = confounded.results.sites.query("variant == @CORRECTED")
    assert confounded.dots("sites") == [*sites.auc, score(confounded.results, "auc", CORRECTED)]


def test_with_a_hold_out_the_figures_are_of_it(held_out):
    results = held_out.results
    scores = results.scores.query("split == 'test' and metric == 'rmse'")
    assert held_out.dots("scores")[:4] == scores.value.tolist()  # both are in order of rank
    differences = results.comparisons.query("split == 'test' and metric == 'rmse'").difference
    assert held_out.dots("comparisons") == differences.tolist()

    selected = scores.iloc[0]
    assert held_out.labelled("permutations", "True labels").get_xdata()[0] == selected.value
    assert f"p = {selected.p_value:.3f}" in held_out.exhibits["permutations"].caption
    assert held_out.labelled("subjects", "All samples").get_ydata()[0] == selected.value

    wavelets = scores[scores.variant.str.contains("sgwt")]
    cells = held_out.axes("graph_by_kernel").images[0].get_array()
    assert sorted(cells.ravel()) == sorted(wavelets.value)
    assert held_out.labelled("shuffles", "Real graph").get_xdata()[0] == wavelets.value.iloc[0]
    for name in ("scores", "comparisons", "permutations", "shuffles", "predictions", "subjects"):
        assert "hold-out" in held_out.exhibits[name].caption.lower(), name


def test_a_figure_of_another_variant_says_why(held_out, confounded):
    for name in ("shuffles", "kernels"):
        assert "the finding is about choosing" in held_out.exhibits[name].caption
    assert "the finding is about" not in confounded.page


def test_maps_have_short_names_and_the_report_says_whose_they_are(held_out):
    folder = held_out.results.folder
    assert {"map_1.csv", "map_2.csv"} < {path.name for path in folder.glob("maps/*")}
    assert all(re.fullmatch(r"[a-z0-9_]{1,24}", name) for name in held_out.exhibits)
    named = re.findall(r"in (maps/map_\d\.csv), .*?CSV files, (\S+)\)", held_out.page)
    assert len(named) == 2
    for file, variant in named:
        assert variant in set(held_out.results.scores.variant)
        has_scales = pd.read_csv(folder / file).layer.nunique() > 1
        assert has_scales == ("sgwt" in variant)


def dots_of_scatter(report):
    axes = report.axes("predictions")
    assert axes.get_xlim() == axes.get_ylim()
    assert axes.get_aspect() == 1
    identity = report.labelled("predictions", "Predicted = true")
    assert list(identity.get_xdata()) == list(identity.get_ydata())
    return np.array(axes.collections[0].get_offsets()).T


def test_a_scatter_has_the_predictions_and_their_r(held_out):
    true, predicted = dots_of_scatter(held_out)
    rows = held_out.results.predictions.query("variant == 'selected' and split == 'test'")
    np.testing.assert_allclose([true, predicted], [rows.y_true, rows.y_pred])
    r = score(held_out.results, "pearson", "selected", split="test")
    assert np.corrcoef(true, predicted)[0, 1] == pytest.approx(r)
    assert f"r = {r:.3f}" in held_out.legend("predictions")


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"model": {"method": "ridge", "alpha": 1, "covariates": ["z"]}}, "Partial r"),
        ({"cv": {"method": "leave_one_group_out", "group": "site"}}, "r within sites"),
    ],
)
def test_a_scatter_leaves_out_what_its_r_leaves_out(tmp_path, changes, name):
    random = np.random.default_rng(3)
    site = np.arange(80) % 4
    z = 3 * site + random.normal(size=80)
    maps = random.normal(size=(80, 3))
    y = z + maps[:, 0] + random.normal(size=80)
    maps[:, 1] = site + 0.1 * maps[:, 1]
    config = map_study(tmp_path, maps, y=y, z=z, site=[f"s{code}" for code in site])
    config["dataset"]["nuisance"] = "keep"
    report = report_of(config | {"model": {"method": "ridge", "alpha": 1}} | changes, tmp_path)
    r = score(report.results, "pearson")
    predictions = report.results.predictions
    assert np.corrcoef(predictions.y_true, predictions.y_pred)[0, 1] > r + 0.1
    assert np.corrcoef(*dots_of_scatter(report))[0, 1] == pytest.approx(r)
    assert f"{name} = {r:.3f}" in report.legend("predictions")


def inks(artist):
    """The colours that an artist shows, each with whether it is a dashed line."""
    if isinstance(artist, Line2D):
        return {(to_hex(artist.get_color()), artist.is_dashed())}
    if isinstance(artist, Collection):
        colours = artist.get_facecolor() if len(artist.get_facecolor()) else artist.get_edgecolor()
        return {(to_hex(colour), False) for colour in colours}
    return {
        (to_hex(artist.get_facecolor() if artist.get_fill() else artist.get_edgecolor()), False)
    }


@pytest.mark.parametrize("study", ["confounded", "held_out", "three_classes", "explained"])
def test_every_line_band_and_colour_is_in_a_legend_that_fits(request, study):
    for name, exhibit in request.getfixturevalue(study).exhibits.items():
        figure = exhibit.figure
        drawn = set()
        for axes in figure.axes:
            if axes.get_label() == "<colorbar>":
                continue
            assert all(image.colorbar for image in axes.images), name
            # On a matrix, lines only rule off the networks that are named beside them.
            lines = [] if axes.images else axes.lines
            for artist in [*lines, *axes.collections, *axes.patches]:
                drawn |= inks(artist)
        if name == "quality":  # bars of one colour, which their axes name
            assert len(drawn) == 1
            continue
        explained = {("#ffffff", False)}  # a star on a dark cell
        for legend in figure.legends:
            explained = explained.union(*map(inks, legend.legend_handles))
            with drawing.house_style():
                assert legend.get_window_extent().width <= figure.bbox.width, name
        assert drawn <= explained, name


@pytest.fixture
def only_matplotlibs_fonts(monkeypatch):
    shipped = [font for font in fontManager.ttflist if matplotlib.get_data_path() in font.fname]
    monkeypatch.setattr(fontManager, "ttflist", shipped)
    monkeypatch.setattr(fonts, "_register_new_fonts", lambda: None)
    monkeypatch.setattr(fonts, "_fallback_families", fonts._fallback_families.__wrapped__)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("label", "fallback"), [("αβγ Ж é", []), ("の", ["STIXGeneral"])], ids=["usual", "other"]
)
def test_a_label_is_drawn_in_a_font_that_has_it(only_matplotlibs_fonts, label, fallback):
    figure = Figure((1, 0.3))
    text = figure.text(0, 0, label)
    assert fonts.choose_fonts(figure) == ""
    assert text.get_fontfamily()[1:] == fallback
    drawing.render(figure)  # outside `house_style`, Matplotlib warns of each box that it draws


def test_the_report_tells_of_letters_that_no_font_has(only_matplotlibs_fonts, tmp_path):
    report = report_of(series_study(tmp_path, labels=("rest", "脑")), tmp_path)
    assert report.page.count("No installed font has 脑") == 2  # the confusion matrix and ROC curve
    assert not html.has_all_figures({"report.html": report.page.encode()})


def test_a_score_that_is_undefined_gets_no_permutation_figure(tmp_path):
    random = np.random.default_rng(0)
    config = map_study(tmp_path, random.normal(size=(20, 3)), y=random.normal(size=20))
    config["model"] = {"method": "lasso", "alpha": 100}
    report = report_of(config | {"permutations": 5, "table": {"metrics": ["pearson"]}}, tmp_path)
    assert "permutations" not in report.exhibits
    assert "r = n/a" in report.legend("predictions")
