"""Which column is the site, alone and in pools; and covariates that are not what they seem."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import graphfmri
from graphfmri.data.study.pool.pooled_units import require_like_units
from graphfmri.data.study.samples.covariate_coding import infer_coding
from graphfmri.data.study.samples.sites import site_columns
from graphfmri.data.table.columns import text_table
from graphfmri.errors import InputError
from tests.cases import analyse, map_study, score
from tests.data.builders import load_section, noise

ROWS = np.arange(48)


def sites_of(**columns):
    """Return the columns of sites in a table of these, in which each row is another person."""
    table = text_table({name: list(map(str, cells)) for name, cells in columns.items()})
    return site_columns(table, people=list(map(str, ROWS)), stated=None)


@pytest.mark.parametrize(
    "name",
    [
        *("site_id_l", "Site.x", "site_y", "imaging_centre", "SITEID", "siteID", "scansite"),
        *("MRISite", "site2", "Study Center No.", "name_of_site", "ScannerSerialNumber"),
        *("MRIsite", "mri_info_deviceserialnumber", "ScanLocation", "Institution"),
    ],
)
def test_names_of_a_site(name):
    assert sites_of(**{name: ROWS % 4}) == [name]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("composite_score", ROWS % 4),
        ("age_centered", ROWS % 4),
        ("opposite", ROWS % 2),
        ("lesion_location", ROWS % 4),
        ("distance_site", ROWS % 4 / 3),
        ("centre_of_mass", ROWS % 4 / 3),
        ("site_subject_id", ROWS),
        ("site_visit_date", [f"2020-{row % 12 + 1}-{row // 12 + 1}" for row in ROWS]),
    ],
)
def test_columns_that_are_no_site(name, cells):
    assert sites_of(**{name: cells}) == []


def test_numbers_under_a_longer_name_are_asked_about_unless_a_site_is_known():
    with pytest.raises(InputError, match="`site_of_scan` name sites.* `dataset.site: none`"):
        sites_of(site_of_scan=ROWS % 4)
    with pytest.raises(InputError, match="`site_of_scan` name sites"):
        sites_of(scanner_vendor=ROWS % 2, site_of_scan=ROWS % 4)
    assert sites_of(site_of_scan=list("abcd") * 12) == ["site_of_scan"]
    assert sites_of(site=ROWS % 4, scanner_anxiety=ROWS % 7) == ["site"]


def test_a_few_shared_fractions_are_codes_of_sites():
    assert sites_of(site=[1.1, 1.2, 2.1, 2.2] * 12) == ["site"]
    assert sites_of(centre=ROWS / 7) == []


@pytest.mark.parametrize("mark", [int, bool])
def test_a_column_for_each_site_is_asked_about_unless_one_column_tells_them(mark):
    marks = {f"site_{name}": list(map(mark, n == ROWS % 3)) for n, name in enumerate("ABC")}
    with pytest.raises(InputError, match="3 columns, such as `site_A` and `site_B`, each mark one"):
        sites_of(**marks)
    assert sites_of(**marks, site=ROWS % 3)[0] == "site"


@pytest.mark.parametrize("form", ["[{}]", "np.float64({})", "P{}Y", "array([{}], dtype=int64)"])
def test_ages_that_a_program_wrapped_are_no_labels(form):
    table = text_table({"age": [form.format(20 + row % 6) for row in ROWS]})
    with pytest.raises(InputError, match="'age' seems to hold numbers"):
        infer_coding(table, ["age"], categorical=[], codes=None)
    assert len(infer_coding(table, ["age"], categorical=["age"], codes=None)["age"]) == 6


def test_labels_are_refused_if_hardly_anyone_shares_them():
    bins = ["(20, 25]", "(25, 30]", "(30, 35]"]
    table = text_table({"bin": bins * 16, "remark": [f"age {row}" for row in ROWS]})
    assert infer_coding(table, ["bin"], categorical=[], codes=None) == {"bin": bins}
    with pytest.raises(InputError, match="48 of 48 samples a label that no other has"):
        infer_coding(table, ["remark"], categorical=[], codes=None)


def test_the_finest_column_comes_first_in_any_order():
    nested = {"scanner_make": ROWS % 2, "site": ROWS % 4, "scanner_id": ROWS % 8}
    for order in permutations(nested):
        columns = sites_of(**{name: nested[name] for name in order})
        assert columns[0] == "scanner_id"
        assert set(columns) == set(nested)


def test_a_merge_that_repeats_the_site_gives_the_fuller_column():
    with_gaps = np.where(ROWS < 10, "n/a", ROWS % 4)
    assert sites_of(site_x=with_gaps, site_y=ROWS % 4)[0] == "site_y"
    assert sites_of(site_x=ROWS % 4, site_y=ROWS % 4 + 10) == ["site_x"]


def test_crossed_columns_give_the_site_or_a_question():
    assert sites_of(batch=ROWS // 8, site=ROWS % 4) == ["site", "batch"]
    with pytest.raises(InputError, match="`batch` and `scanner` could both be the site"):
        sites_of(batch=ROWS // 8, scanner=ROWS % 4)


def tied_to_sites(folder, seed, names):
    """Return a config of noise and a mark for each of four sites; two have most of the patients.

    `names` says which columns the table has, each holding the `site` or its `vendor`.
    """
    site = np.arange(80) % 4
    patient = np.arange(80) // 4 < np.where(site % 2, 4, 16)
    maps = noise(seed, 80, 30) + noise(seed + 100, 4, 30)[site]
    cells = {"vendor": site // 2, "site": [f"s{seed}{number}" for number in site]}
    columns = {name: cells[content] for name, content in names.items()}
    return map_study(folder, maps, y=patient.astype(int), **columns)


def test_a_site_with_a_suffix_is_removed_like_any_other(tmp_path):
    plain = analyse(tied_to_sites(tmp_path / "plain", 0, {"site": "site"}))
    suffixed = analyse(tied_to_sites(tmp_path / "abcd", 0, {"site_id_l": "site"}))
    assert score(suffixed, "auc") == score(plain, "auc") < 0.62


@pytest.mark.parametrize("stated", [{}, {"site": "site"}])
def test_vendors_do_not_replace_the_sites_of_a_pool(tmp_path, stated):
    names = {"scanner_manufacturer": "vendor", "site": "site"}
    members = {f"m{n}": tied_to_sites(tmp_path / str(n), n, names)["dataset"] for n in (0, 1)}
    dataset = {"source": "pooled", "datasets": members, **stated}
    results = analyse({"dataset": dataset, "features": "regions", "model": "ridge"})
    assert sorted(results.sites.site) == [f"s{n}{site}" for n in (0, 1) for site in range(4)]
    assert score(results, "auc") < 0.62


def pool(tmp_path, executor, first, second, **options):
    """Return the study of two members, `a` and `b`, with these further columns."""
    members = {
        name: map_study(tmp_path / name, noise(seed, 48), y=ROWS // 24, **columns)["dataset"]
        for seed, (name, columns) in enumerate({"a": first, "b": second}.items())
    }
    return load_section(executor, {"source": "pooled", "datasets": members, **options})


def test_a_pool_keeps_a_members_own_site_column_beside_a_finer_one(tmp_path, executor):
    study = pool(tmp_path, executor, {"site": ROWS % 2, "scanner": ROWS % 4}, {})
    assert study.table["site"].unique().tolist() == ["0", "1", "b"]
    assert study.table[study.sites[0]].unique().tolist() == ["0", "1", "2", "3", "b"]


def test_a_pool_keeps_a_members_crossed_column(tmp_path, executor):
    study = pool(tmp_path, executor, {"batch": ROWS % 3, "centre": ROWS % 2}, {"Batch": ROWS % 3})
    assert study.sites == ["site", "batch"]


def test_a_column_named_beside_the_members_is_the_site_of_all(tmp_path, executor):
    study = pool(tmp_path, executor, {"lab": ROWS % 2, "batch": ROWS % 3}, {}, site="lab")
    assert study.sites == ["lab"]
    assert study.table["lab"].unique().tolist() == ["0", "1", "b"]
    assert pool(tmp_path, executor, {"site": ROWS % 2}, {}, site="none").sites == []


@pytest.mark.parametrize(
    "cells",
    [
        [f"{age} y" for age in range(8, 20)],
        [*map(str, range(8, 20)), "89+"],
        ["1", "2", "3"] * 10 + ["?", "x", "ask", "refused"],
        [f"{age}y {age % 12}m" for age in range(8, 30)],
    ],
)
def test_a_covariate_of_spoilt_numbers_is_refused_unless_called_categorical(cells):
    table = text_table({"age": cells})
    with pytest.raises(InputError, match="'age' seems to hold numbers"):
        infer_coding(table, ["age"], categorical=[], codes=None)
    assert set(infer_coding(table, ["age"], categorical=["age"], codes=None)["age"]) == set(cells)


@pytest.mark.parametrize("levels", [["1.5T", "3T"], ["22-25", "26-30", "31-35", "36+"]])
def test_bands_and_pairs_are_labels(levels):
    assert infer_coding(text_table({"x": levels * 5}), ["x"], categorical=[], codes=None) == {
        "x": levels
    }


SPREAD = np.linspace(0.8, 1.2, 20)


@pytest.mark.parametrize(
    ("name", "first", "second", "is_refused"),
    [
        ("age", 11 * SPREAD, 140 * SPREAD, True),
        ("age", 119 * SPREAD, 29 * SPREAD, True),
        ("iq", 100 * SPREAD, 8 * (SPREAD - 1), True),
        ("sex", [0, 1] * 10, [1, 2] * 10, True),
        ("age", 10 * SPREAD, 35 * SPREAD, False),
        ("dose", 0 * SPREAD, 300 * SPREAD, False),
        ("sex", [1] * 20, [1, 2] * 10, False),
    ],
)
def test_units_of_two_members(name, first, second, is_refused):
    table = pd.DataFrame({"dataset": ["a"] * 20 + ["b"] * 20, name: [*first, *second]}).astype(str)
    require_like_units(table, [name], confirmed=[name.upper()])
    if is_refused:
        with pytest.raises(InputError, match=f"`{name}` goes from .* another unit"):
            require_like_units(table, [name], confirmed=[])
    else:
        require_like_units(table, [name], confirmed=[])


def test_rename_beside_the_members_is_not_ignored(tmp_path, executor):
    with pytest.raises(InputError, match="`rename` beside `datasets`"):
        pool(tmp_path, executor, {"lab": ROWS % 2}, {}, rename={"lab": "site"})


def test_ages_in_months_in_one_member_are_asked_about(tmp_path):
    """The maps hold nothing but age, and patients are three years older."""

    def config(months_per_unit, **options):
        members = {}
        for seed, factor in enumerate([1, 12 / months_per_unit]):
            y = np.arange(80) % 2
            age = 10 + 3 * y + noise(seed, 80, 1)[:, 0]
            maps = noise(seed + 2, 80, 30) + np.outer(age, noise(9, 1, 30)) / 2
            folder = tmp_path / f"{months_per_unit}_{seed}"
            members[f"m{seed}"] = map_study(folder, maps, y=y, age=factor * age)["dataset"]
        dataset = {"source": "pooled", "datasets": members, **options}
        return {
            "dataset": dataset,
            "features": "regions",
            "model": {"covariates": ["age"], "method": "ridge"},
        }

    assert score(analyse(config(months_per_unit=12)), "auc") < 0.62
    with pytest.raises(InputError, match=r"`age` goes from .* in 'm0'.* `same_units: \[age\]`"):
        analyse(config(months_per_unit=1))
    assert "ready to run" in graphfmri.check(config(months_per_unit=1, same_units="age"), jobs=1)
