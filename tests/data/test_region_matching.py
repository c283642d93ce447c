"""However a file orders and spells its regions, each result keeps its name, or is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphfmri
from graphfmri import InputError
from graphfmri.data.brain.atlases import load_atlas
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.data.brain.region_matching import match_regions
from graphfmri.data.sources.sample_table import TableSource
from graphfmri.methods.graph.connectomes import ConnectomeReader
from tests.data.builders import load, noise, slab_labels, write_image, write_table, write_tsv

PARTS = [(side, area, k) for side in "LR" for area, k in [("Vis", 1), ("Vis", 10), ("SomMot", 2)]]
SPELLINGS = [
    lambda side, area, k: f"{side}H_{area}_{k}",
    lambda side, area, k: f"7Networks_{side}H_{area}_{k}",
    lambda side, area, k: f"X7Networks_{side}H_{area}_{k}",
    lambda side, area, k: f"{side}_{area}{k}_ROI",
    lambda side, area, k: f"ctx-{side}h-{area}-{k:02}".lower(),
    lambda side, area, k: f"{area}.{k}.{side}",
    lambda side, area, k: f"{'Left' if side == 'L' else 'Right'} {area} {k}".upper(),
]
NAMES = [SPELLINGS[0](*part) for part in PARTS]
SERIES = [noise(seed) @ noise(99, 6) for seed in range(10)]
UNUSED = {"target": "unused"}


def respelled(random):
    """A new order of the regions, and their names in it, in some tool's spelling."""
    order = random.permutation(len(PARTS))
    spell = SPELLINGS[random.integers(len(SPELLINGS))]
    return order, [spell(*PARTS[region]) for region in order]


def write_scans(folder, headers, series=SERIES):
    """A dataset with a file for each (order, names)."""
    files = [
        write_tsv(folder / f"{number}.tsv", pd.DataFrame(scan[:, order], columns=names))
        for number, ((order, names), scan) in enumerate(zip(headers, series, strict=False))
    ]
    return {"source": "table", "path": write_table(folder, files), "target": "group"}


def table_of_names(folder, columns, **options):
    path = write_tsv(folder / "regions.tsv", columns)
    return load_atlas(Parcellation(names=path, **options))


def assert_series(study, regions, expected=SERIES):
    """`regions` says which of the original ones each name of the study stands for."""
    for stored, scan in zip(study.stored, expected, strict=False):
        assert_allclose(stored.load().series, scan[:, regions], atol=1e-12)


def order_of(wanted, given):
    return match_regions(Domain(wanted), Domain(given), "this", "that").order.tolist()


@pytest.mark.parametrize("seed", range(8))
def test_files_and_a_table_of_names_in_any_order_and_spelling(seed, tmp_path, executor):
    random = np.random.default_rng(seed)
    headers = [respelled(random) for _ in range(4)]
    dataset = write_scans(tmp_path, headers)
    study = load(executor, **dataset)
    assert study.domain.names == headers[0][1]
    assert_series(study, headers[0][0])

    order, names = respelled(random)
    atlas = table_of_names(tmp_path, {"name": names, "network": [PARTS[r][1] for r in order]})
    study = load(executor, atlas, **dataset)
    assert study.domain.names == names
    assert study.domain.networks == [PARTS[region][1] for region in order]
    assert_series(study, order)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("labels", [[1, 2, 3, 4, 5, 6], [10, 49, 1001, 1002, 2001, 2002]])
def test_numbered_files_follow_the_index_of_a_shuffled_table(seed, labels, tmp_path, executor):
    random = np.random.default_rng(seed)
    order = random.permutation(6)
    template = ["ROI_{:04}", "X{}", "Label {}"][seed % 3]
    dataset = write_scans(tmp_path, [(order, [template.format(labels[r]) for r in order])] * 2)
    rows = pd.DataFrame({"index": labels, "name": NAMES}).iloc[random.permutation(6)]
    study = load(executor, table_of_names(tmp_path, rows), **dataset)
    assert study.domain.names == NAMES
    assert_series(study, range(6))


@pytest.mark.parametrize("seed", range(8))
def test_a_graph_with_each_axis_in_any_order_and_spelling(seed, tmp_path):
    random = np.random.default_rng(seed)
    weights = np.abs(np.cov(SERIES[0].T))
    rows, row_names = respelled(random)
    columns, column_names = respelled(random)
    matrix = pd.DataFrame(weights[np.ix_(rows, columns)], row_names, column_names)
    matrix.to_csv(tmp_path / "graph.csv")
    graph = ConnectomeReader(Domain(NAMES), None, False).read(tmp_path / "graph.csv")
    assert_allclose(graph.weights, weights)


@pytest.mark.parametrize("seed", range(3))
def test_pooled_members_and_a_group_graph_in_any_order_and_spelling(seed, tmp_path):
    random = np.random.default_rng(seed)

    def features(name, headers):
        folder = tmp_path / name
        members = {
            "a": write_scans(folder / "a", [headers[0]] * 4),
            "b": write_scans(folder / "b", [headers[1]] * 4, SERIES[4:]),
        }
        rest = write_scans(folder / "rest", [headers[2]] * 2, SERIES[8:])
        config = {
            "dataset": {"source": "pooled", "datasets": members},
            "parcellation": {"names": write_tsv(folder / "names.tsv", {"name": NAMES})},
            "graph": {"method": "correlation", "data": rest | {"subject": "file"}},
            "features": {"method": "decoupling", "cutoff": 2},
            "model": "ridge",
        }
        return np.load(
            graphfmri.export_features(config, out=folder / "out", jobs=1) / "features.npy"
        )

    expected = features("plain", [(np.arange(6), NAMES)] * 3)
    assert_allclose(features("mixed", [respelled(random) for _ in range(3)]), expected, atol=1e-5)


def test_members_cannot_disagree_on_the_order_of_an_atlas_without_names(tmp_path, executor):
    atlas = load_atlas(Parcellation(atlas=write_image(tmp_path / "a.nii", 7 * slab_labels(6))))

    def study(header):
        members = {
            "a": write_scans(tmp_path / "a", [(np.arange(6), NAMES)] * 4),
            "b": write_scans(tmp_path / "b", [header] * 4, SERIES[4:]),
        }
        members = {name: TableSource(**member) for name, member in members.items()}
        return load(executor, atlas, source="pooled", datasets=members)

    assert_series(study((np.arange(6), [f"{name}_ROI" for name in NAMES])), range(6))
    with pytest.raises(InputError, match="the atlas has no names to say which is its own"):
        study((np.arange(6)[::-1], NAMES[::-1]))
    with pytest.raises(InputError, match=r"'b' has no region 'LH_Vis_1', .* 'Insula' instead"):
        study((np.arange(6), ["Insula", *NAMES[1:]]))


def test_new_data_in_any_order_and_spelling_get_the_same_predictions(tmp_path):
    random = np.random.default_rng(0)
    config = {"features": "direct", "model": "ridge", "cv": {"folds": 2}}
    config["dataset"] = write_scans(tmp_path / "training", [(np.arange(6), NAMES)] * 10)
    model = graphfmri.fit(config, out=tmp_path / "model", jobs=1)
    new = [noise(seed) for seed in (20, 21)]

    def scores(name, header):
        dataset = write_scans(tmp_path / name, [header] * 2, new)
        return graphfmri.predict(model, {"dataset": dataset}, jobs=1, write=False).score

    expected = scores("plain", (np.arange(6), NAMES))
    for trial in range(5):
        assert_allclose(scores(f"trial{trial}", respelled(random)), expected, atol=1e-9)
    other = [name.replace("SomMot", "Default") for name in NAMES]
    with pytest.raises(InputError, match=r"no region 'LH_SomMot_2', .* 'LH_Default_2', "):
        scores("other", (np.arange(6), other))


def test_a_changed_name_is_never_matched_by_position():
    random = np.random.default_rng(0)
    for _ in range(300):
        order, wanted = respelled(random)
        other_order, given = respelled(random)
        assert other_order[order_of(wanted, given)].tolist() == order.tolist()
        changed = random.choice(6, random.integers(1, 7), replace=False)
        given = [f"Insula {n} L" if n in changed else name for n, name in enumerate(given)]
        with pytest.raises(InputError, match="has no region"):
            order_of(wanted, given)


@pytest.mark.parametrize(
    ("wanted", "given", "order"),
    [
        (["a24", "a24'", "MT"], ["MT", "a24'", "a24"], [2, 1, 0]),
        (["V1", "MT", "V1"], ["v1", "mt", "v1"], [0, 1, 2]),
        (["LH_Vis_1", "Thalamus"], ["thalamus", "7Networks_LH_Vis_1"], [1, 0]),
        (["L_a", "L_b", "R_a"], ["atlas.b l", "atlas.a r", "atlas.a l"], [2, 0, 1]),
        (["ROI_1", "ROI_2", "ROI_3"], ["Region 3", "Region 1", "Region 2"], [1, 2, 0]),
        (["a", "b", "c"], ["roi2", "roi0", "roi1"], [1, 2, 0]),
        (["2001", "2002", "2101"], ["1", "2", "3"], [0, 1, 2]),
        (["0", "1", "2"], ["1", "2", "3"], [0, 1, 2]),
        (["Vis_1", "Vis_2"], ["Default_1", "Default_2"], None),
        (["LH_Vis_1", "RH_Vis_1"], ["LH_Default_1", "RH_Default_1"], None),
        (["L_V1", "L_MT"], ["R_V1", "R_MT"], None),
        (["V1", "V2", "V3"], ["MT", "V1", "V2"], None),
        (["L_9-46", "L_MT"], ["L_946", "L_MT"], None),
        (["V1", "MT", "V1"], ["MT", "V1", "V1"], None),
        (["1", "2", "3", "4"], ["1", "2", "3", "5"], None),
        (["10", "11", "12"], ["49", "50", "51"], None),
        (["a", "b", "c"], ["2001", "10", "49"], None),
    ],
)
def test_what_is_matched_and_what_is_refused(wanted, given, order):
    if order is None:
        with pytest.raises(InputError):
            order_of(wanted, given)
    else:
        assert order_of(wanted, given) == order


@pytest.mark.parametrize(
    ("listed", "header", "coupled"),
    [
        ("L_V1 L_MT R_V1 R_MT", "R_V1_ROI R_MT_ROI L_V1_ROI L_MT_ROI", {"R_V1", "R_MT"}),
        (
            "7Networks_LH_Default_1 7Networks_LH_Cont_1 7Networks_LH_Vis_1 7Networks_LH_Vis_2",
            "LH_Vis_1 LH_Vis_2 LH_Cont_1 LH_Default_1",
            {"7Networks_LH_Vis_1", "7Networks_LH_Vis_2"},
        ),
    ],
)
def test_an_effect_is_reported_where_it_was_planted(listed, header, coupled, tmp_path):
    series = [noise(seed, 60, 4) for seed in range(16)]
    for scan in series[1::2]:
        scan[:, 1] += scan[:, 0]
    config = {
        "dataset": write_scans(tmp_path, [(np.arange(4), header.split())] * 16, series),
        "parcellation": {"names": write_tsv(tmp_path / "names.tsv", {"name": listed.split()})},
    }
    config |= {"features": "direct", "model": "ridge", "cv": {"folds": 2}, "permutations": 19}
    effects = graphfmri.explain(config, jobs=1, write=False).effects
    strongest = effects.loc[effects.t.abs().idxmax()]
    assert {strongest.region, strongest.other_region} == coupled


def test_other_names_are_refused_until_the_table_has_them_as_aliases(tmp_path, executor):
    dataset = write_scans(tmp_path, [(np.arange(6)[::-1], NAMES[::-1])] * 2)
    pretty = ["calcarine", "cuneus", "hand", "lingual", "fusiform", "foot"]
    with pytest.raises(InputError, match=r"'calcarine', .* 3 more.* 'RH_SomMot_2', .*`alias`"):
        load(executor, table_of_names(tmp_path, {"name": pretty}), **dataset)
    study = load(executor, table_of_names(tmp_path, {"name": pretty, "alias": NAMES}), **dataset)
    assert study.domain.names == pretty
    assert_series(study, range(6))


@pytest.mark.parametrize("pooled", [False, True])
def test_a_graph_without_names_follows_no_one_of_several_orders(pooled, tmp_path, executor):
    headers = [(np.arange(6)[::-1], NAMES[::-1]), (np.arange(6), NAMES)]
    dataset = write_scans(tmp_path, headers)
    if pooled:
        members = {
            name: TableSource(**write_scans(tmp_path / name, [header] * 2, series))
            for name, header, series in zip("ab", headers, (SERIES, SERIES[2:]), strict=True)
        }
        dataset = {"source": "pooled", "datasets": members}
    weights = np.abs(np.cov(SERIES[0].T))
    np.save(tmp_path / "graph.npy", weights)

    def graph(atlas):
        domain = load(executor, atlas, **dataset).domain
        return ConnectomeReader(domain, None, False).read(tmp_path / "graph.npy").weights

    with pytest.raises(InputError, match=r"graph\.npy does not have the regions' names"):
        graph(None)
    assert_allclose(graph(table_of_names(tmp_path, {"name": NAMES})), weights)


def test_a_file_without_names_does_not_borrow_the_others_order(tmp_path, executor):
    write_scans(tmp_path, [(np.arange(6)[::-1], NAMES[::-1])])
    np.save(tmp_path / "1.npy", SERIES[1])
    path = write_table(tmp_path, ["0.tsv", "1.npy"])
    with pytest.raises(InputError, match=r"1\.npy\) does not name its regions"):
        load(executor, table_of_names(tmp_path, {"name": NAMES}), UNUSED, path=path)


@pytest.mark.parametrize(
    "columns",
    [
        {"ROI": [3, 2, 1]},
        {"nr": [2001, 2002, 2101]},
        {"": [2, 0, 1]},
        {"index": [0, 1, 2], "roi_id": [3, 1, 2]},
    ],
)
def test_unexplained_whole_numbers_in_a_table_of_names_are_asked_about(columns, tmp_path):
    with pytest.raises(InputError, match=r"of whole numbers .* head it `index`"):
        table_of_names(tmp_path, columns | {"name": list("cba")})


@pytest.mark.parametrize(
    "columns",
    [
        {"ROI": [1, 2, 3], "name": list("abc"), "hemisphere": [0, 0, 1], "x": [4, 1, 2]}
        | {"y": [7, 9, 8], "z": [3, 1, 2], "n_voxels": [80, 12, 45]},
        {"index": [3, 2, 1], "name": list("cba"), "rank": [2, 3, 1]},
        {"index": [3, 2, 1], "label": list("cba")},
        {"name": ["Background", "a", "b", "c"]},
    ],
)
def test_tables_of_names_that_leave_no_doubt(columns, tmp_path):
    atlas = table_of_names(tmp_path, columns, atlas=write_image(tmp_path / "a.nii", slab_labels(3)))
    assert (atlas.names, atlas.labels.tolist()) == (list("abc"), [1, 2, 3])


def test_listed_regions_that_the_atlas_lacks_are_named(tmp_path):
    image = write_image(tmp_path / "atlas.nii", slab_labels(3))
    atlas = table_of_names(tmp_path, {"index": [1, 2, 3, 4], "name": list("abcd")}, atlas=image)
    assert atlas.remarks == ("The atlas lacks 1 region of regions.tsv: d.",)
    with pytest.raises(InputError, match="has 4 regions, but the atlas has 3"):
        table_of_names(tmp_path, {"name": list("abcd")}, atlas=image)


@pytest.mark.parametrize("heading", ["column", "roi", "label"])
def test_a_table_may_give_the_files_headers_in_any_order(tmp_path, executor, heading):
    headers = [f"ROI_{number}" for number in range(1, 7)]
    dataset = write_scans(tmp_path, [(range(6), headers)] * 2)
    order = [4, 5, 2, 0, 1, 3]
    rows = pd.DataFrame({heading: headers, "name": NAMES}).iloc[order]
    study = load(executor, table_of_names(tmp_path, rows), **dataset)
    assert_series(study, [NAMES.index(name) for name in study.domain.names])


def test_headers_that_contradict_the_index_are_asked_about(tmp_path):
    rows = {"index": [1, 2, 3], "name": list("abc"), "column": ["ROI_7", "ROI_8", "ROI_3"]}
    with pytest.raises(InputError, match=r"`column` \(ROI_7, ROI_8, ROI_3, ...\).* `alias`"):
        table_of_names(tmp_path, rows)
    groups = {"name": list("abc"), "cluster": ["net_2", "net_1", "net_2"]}
    assert table_of_names(tmp_path, groups).names == list("abc")


@pytest.mark.parametrize("form", ["{side}{area}", "{area}{side}"])
def test_a_side_may_be_joined_to_the_name(form):
    given = [
        form.format(side=s, area=a) for a in ("Insula", "Precentral") for s in ("Right", "Left")
    ]
    assert order_of(["Precentral_L", "Precentral_R", "Insula_L", "Insula_R"], given) == [3, 2, 1, 0]


def test_schaefers_table_of_centroids(tmp_path):
    places = np.arange(18).reshape(6, 3) * 7 % 50 - 20
    rows = pd.DataFrame(places, columns=list("RAS"))
    rows = rows.assign(**{"ROI Label": range(1, 7), "ROI Name": NAMES})
    atlas = table_of_names(tmp_path, rows)
    assert atlas.names == NAMES
    assert_allclose(atlas.coordinates, places)
