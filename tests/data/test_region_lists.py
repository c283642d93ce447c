"""Lists of names and tables of coordinates, as atlases ship them and as users save them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from graphfmri.data.brain.atlases import load_atlas
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.errors import InputError
from tests.data.builders import slab_labels, write_image

NAMES = ["Insula", "Cuneus", "Pons"]
TEN_MILLIMETRES = np.diag([10.0, 10, 10, 1])


def names_of(folder, text, labels=(1, 2, 3)):
    (folder / "names.txt").write_text(text, encoding="utf-8")
    volume = np.int16([0, *labels])[slab_labels(len(labels))]
    image = write_image(folder / "atlas.nii", volume, TEN_MILLIMETRES)
    return load_atlas(Parcellation(atlas=image, names=folder / "names.txt")).names


def spheres_of(folder, text, **options):
    (folder / "spheres.csv").write_text(text, encoding="utf-8")
    return load_atlas(Parcellation(atlas=folder / "spheres.csv", **options))


@pytest.mark.parametrize(
    "text",
    [
        "Insula\nCuneus\nPons",
        "Background\r\nInsula\r\nCuneus\r\nPons\r\n\r\n",
        "No label\nInsula\nCuneus\nPons\n",
        "Region\nInsula\nCuneus\nPons\n",
        "3 Pons\n1 Insula\n2 Cuneus\n",
        "Cuneus,2\nInsula,1\nPons,3\n",
        "1 Insula 2001\n2 Cuneus 2002\n3 Pons 2101\n",
        "1\tInsula\t120\t18\t131\t0\n2\tCuneus\t120\t18\t132\t0\n3\tPons\t120\t18\t133\t0\n",
        "#No. Label Name: R G B A\n0 Unknown 0 0 0 0\n"
        "1 Insula 1 2 3 0\n2 Cuneus 4 5 6 0\n3 Pons 7 8 9 0",
        "Pons\n3 1 2 3 255\nInsula\n1 4 5 6 255\nCuneus\n2 7 8 9 255\n",
        '1 255 0 0 1 1 1 "Insula"\n2 0 255 0 1 1 1 "Cuneus"\n3 0 0 255 1 1 1 "Pons"\n',
    ],
)
def test_lists_as_atlases_ship_them(text, tmp_path):
    assert names_of(tmp_path, text) == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ["Frontal Pole", "Broca region", "Vermis 10"],
        ["ROI 2", "ROI 3", "ROI 1"],
        ["Cingulate Gyrus, anterior", "Cingulate Gyrus, posterior", "Insula"],
        ["3rd Ventricle", "Lobule X", "Area 4"],
    ],
)
def test_spaces_commas_and_numbers_can_be_part_of_a_name(names, tmp_path):
    assert names_of(tmp_path, "\n".join(names)) == names


def test_of_two_numbers_the_atlas_says_which_is_its_label(tmp_path):
    text = "1 Cuneus 2002\n2 Insula 2001\n3 Pons 2101\n"
    assert names_of(tmp_path, text, labels=(2001, 2002, 2101)) == NAMES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("My atlas\nInsula\nCuneus\nPons", "Its first is 'My atlas'"),
        ("Insula\n\nPons", "no name for the label 3. It has 2 regions"),
        ("0 Insula\n1 Cuneus\n2 Pons", "It counts from 0"),
        ("1 Insula 2\n2 Cuneus 3\n3 Pons 1", "either could be"),
        ("nr structure\n1 Insula\n2 Cuneus\n3 Pons", "line 1: 'nr structure' is not like"),
        ("INS\tInsula\t1\nCUN\tCuneus\t2\nPON\tPons\t3", "several columns that may be its name"),
        ("1\n2\n3", "only numbers"),
        ("HIP-rh\nPons\nHIP-lh", "'HIP-lh' is at x = 30 mm and 'HIP-rh' at 10 mm"),
    ],
)
def test_lists_that_could_name_the_wrong_region_are_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        names_of(tmp_path, text)


def test_maps_may_be_counted_from_0_and_each_needs_a_name(tmp_path):
    image = write_image(tmp_path / "maps.nii", np.eye(3, dtype=np.float32)[:, None, None])
    names = tmp_path / "names.txt"
    names.write_text("2 Pons\n0 Insula\n1 Cuneus\n")
    assert load_atlas(Parcellation(atlas=image, names=names)).names == NAMES
    names.write_text("0 Insula\n1 Cuneus\n2 Pons\n3 Vermis\n")
    with pytest.raises(InputError, match="4 regions, from 'Insula' to 'Vermis'.* 3 maps"):
        load_atlas(Parcellation(atlas=image, names=names))


@pytest.mark.parametrize(
    ("text", "names", "radii"),
    [
        ("-30 2.5 4\n30 2 4\n", ["1", "2"], [5, 5]),
        ("ROI,X,Y,Z\n1,-30,2.5,4\n2,30,2,4\n", ["1", "2"], [5, 5]),
        ("Region;MNI_x;MNI_y;MNI_z;Radius (mm)\na;−30;2,5;4;6\nb;30;2;4;8\n", ["a", "b"], [6, 8]),
        ("index,name,z,y,x\n2,a,4,2,30\n1,a,4,2.5,-30\n", ["a 1", "a 2"], [5, 5]),
    ],
)
def test_tables_of_coordinates(text, names, radii, tmp_path):
    atlas = spheres_of(tmp_path, text)
    assert (atlas.names, atlas.volume.radii.tolist()) == (names, radii)
    assert_array_equal(atlas.volume.centres, [[-30, 2.5, 4], [30, 2, 4]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-30 2 4 5\n30 2 4 5\n", "no header says what they are"),
        ("name\na\nb\n", "needs the columns `x`, `y` and `z`"),
        ("Region;Tal X;Tal Y;Tal Z;Lobe\nACC;2;14;38;front\n", "Talairach .* not converted"),
        ('ROI,Side,MNI coordinates\nInsula,L,"-36, 20, 2"\n', "needs the columns `x`, `y`"),
        ("x,y,z\n-30,2,4\n30,,4\n", "line 3: the sphere lacks a coordinate"),
        ("x,y,z\n30,2,4\n30,2,4\n", "at the same coordinates"),
        ("x,y,z,diameter\n-30,2,4,10\n30,2,4,10\n", "column `diameter`"),
        ("x,y,z,radius\n-30,2,4,5\n30,2,4,\n", "line 3: `radius` must be above 0"),
        ("name,x,y,z\nL insula,30,2,4\nR insula,-30,2,4\n", "mirrored"),
    ],
)
def test_doubtful_coordinates_are_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        spheres_of(tmp_path, text)
