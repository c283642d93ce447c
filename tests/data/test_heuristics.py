"""What each of the readers' rules of thumb accepts, and what it refuses."""

from pathlib import Path

import numpy as np
import pytest

from graphfmri.data.brain.domain import NO_NETWORK, Domain, mesh_family
from graphfmri.data.brain.region_tables import with_networks
from graphfmri.data.formats.edge_rows import evident_order
from graphfmri.data.formats.grid import Grid
from graphfmri.data.formats.hemisphere_files import named_side
from graphfmri.data.formats.regional_files import read_grid
from graphfmri.data.formats.variables import names_regions
from graphfmri.data.table import roles
from graphfmri.data.table.cells import read_rows
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError

BODY = "0.1,0.7,0.3\n0.4,0.5,0.9\n0.2,0.8,0.1\n"


def written(folder, text):
    path = folder / "cells.txt"
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [
        ("a;1,5\nb;2,5\n", ";"),
        ("1,5 2,5\n3,5 4,5\n", " "),
        ("1, 5\n2, 5\n", ","),
        ("site 1,a\nsite 2,b\n", ","),
        ('"a,b" 1\n"c,d" 2\n', " "),
        ("a,b 1\n" + 9 * "c 2\n", " "),
    ],
)
def test_the_delimiter(tmp_path, text, delimiter):
    assert read_rows(written(tmp_path, text))[1] == delimiter


@pytest.mark.parametrize(
    ("above", "names"),
    [
        ("V1,MT,PCC", ["V1", "MT", "PCC"]),
        ("#2001,#2002,#2101", ["2001", "2002", "2101"]),
        ("2001,2002,2101", ["2001", "2002", "2101"]),
        ("1,2,brainstem", ["1", "2", "brainstem"]),
        ("V1,MT,PCC\nmV,mV,mV", ["V1", "MT", "PCC"]),
        ("Run 1,,", None),
    ],
)
def test_the_header_of_a_matrix(tmp_path, above, names):
    grid = read_grid(written(tmp_path, f"{above}\n{BODY}"))
    assert grid.column_names == names
    assert grid.values[:, 0].tolist() == [0.1, 0.4, 0.2]


@pytest.mark.parametrize(("corner", "n_rows"), [("subject", 2), ("sub-01", 3)])
def test_a_heading_of_ids_makes_a_row_of_numbers_the_header(tmp_path, corner, n_rows):
    text = f"{corner},7,2,9\nsub-02,5,80,2\nsub-03,71,3,40\n"
    assert read_grid(written(tmp_path, text)).values.shape == (n_rows, 3)


def test_a_signal_may_be_named_like_the_time(tmp_path):
    assert read_grid(written(tmp_path, f"V1,T,MT\n{BODY}")).column_names == ["V1", "T", "MT"]
    rising = "V1,T,MT\n0.1,0,0.3\n0.4,2,0.9\n0.2,4,0.1\n"
    assert read_grid(written(tmp_path, rising)).column_names == ["V1", "MT"]


@pytest.mark.parametrize("above", ["# onset duration", "# first run\nonset duration"])
def test_a_comment_is_a_tables_header_only_above_the_data(tmp_path, above):
    table = read_table(written(tmp_path, f"{above}\n0 12\n20 12\n"), ["onset"])
    assert table["onset"].tolist() == ["0", "20"]


def test_a_remark_may_span_two_lines_but_a_quotation_must_end(tmp_path):
    table = read_table(written(tmp_path, 'id,remark\n1,"moved,\nthen slept"\n2,fine\n'))
    assert table["id"].tolist() == ["1", "2"]
    with pytest.raises(InputError, match="line 2: a quotation mark is never closed"):
        read_table(written(tmp_path, 'id,remark\n1,"moved\n2,fine\n3,fine\n'))


@pytest.mark.parametrize(
    ("role", "accepted", "refused"),
    [
        (roles.TIME, ["Time (s)", "frame"], "reaction_time"),
        (roles.REGION, ["ROI", "region_name"], "ROI_7"),
        (roles.SAVED_INDEX, ["", "Unnamed: 0", "...1"], "row_1"),
        (roles.PERSON, ["Participant ID", "SUB_ID", "eid"], "sub"),
        (roles.RECORDING, ["session", "run_no"], "trial_type"),
    ],
)
def test_the_role_of_a_heading(role, accepted, refused):
    assert all(roles.has_role(name, role) for name in accepted)
    assert not roles.has_role(refused, role)


def test_which_names_are_of_ids_or_of_regions():
    assert all(map(roles.holds_ids, ["subject", "family", "SITE_ID"]))
    assert not any(map(roles.holds_ids, ["age", "fluid"]))
    assert all(map(names_regions, ["names", "atlas.ROI_labels"]))
    assert not names_regions("labels")


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("lh.right_hand.mgh", 0),
        ("task-left_hemi-R_bold.gii", 1),
        ("left_vs_right.mgh", None),
        ("task-left_bold.gii", None),
    ],
)
def test_the_side_in_a_files_name(name, side):
    assert named_side(Path(name)) == side


def test_the_mesh_in_a_files_name():
    assert mesh_family("a.32k_fs_LR.dlabel.nii") == "fsLR"
    assert mesh_family("fsaverage_to_fsLR.func.gii") is None


def test_columns_are_edges_only_if_they_name_every_pair():
    values = np.ones((2, 3))
    order = evident_order(Grid(values, column_names=["V1-MT", "V1-PCC", "MT-PCC"]))
    assert order.names == ["V1", "MT", "PCC"]
    assert evident_order(Grid(values, column_names=["L_V1", "R_V1", "L_MT"])) is None


def test_networks_come_from_names_that_are_mostly_schaefers():
    names = ["Left-Thalamus", "7Networks_LH_SomMot_1", "7Networks_LH_Vis_1"]
    assert with_networks(Domain(names)).network_names == ["Vis", "SomMot", NO_NETWORK]
    assert with_networks(Domain(names[:2])).networks is None
