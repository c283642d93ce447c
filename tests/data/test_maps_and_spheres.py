"""Overlapping maps, spheres and joins: their signals, lost regions, and what they reach."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.maskers import NiftiMapsMasker, NiftiSpheresMasker
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates

import graphfmri
from graphfmri.config.loading import load_config
from graphfmri.data.brain import derived_networks
from graphfmri.data.brain.atlases import load_atlas
from graphfmri.data.brain.domain import NO_NETWORK
from graphfmri.data.brain.geometry.stored_regions import regions_from_arrays
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.errors import InputError, RunError
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.pipeline import make_plan, validate_plan
from graphfmri.report.text.feature_names import feature_frame
from graphfmri.report.text.methods_text import methods_of
from graphfmri.runtime.cache import key_of
from tests.data.builders import AFFINE, load, region_averages, write_image, write_table, write_tsv

SHAPE = (10, 9, 8)  # 3 mm voxels from -12 mm
PEAKS = np.array([[2, 2, 2], [4, 3, 3], [7, 6, 5]])
CENTRES = np.array([[-6.0, -6, -6], [-2.2, -3.1, -4], [9, 6, 3]])
OBLIQUE = np.array([[-2.5, 0.3, 0, 14], [0.3, 2.5, 0, -14], [0, 0, 4, -13], [0, 0, 0, 1]])
RUN = 10 + np.random.default_rng(0).normal(size=(*SHAPE, 5))


def blobs(width=3.0):
    """Return (x, y, z, 3) maps that fall from 1 at `PEAKS` to 0, of which two overlap."""
    distances = np.linalg.norm(np.indices(SHAPE)[..., None] - PEAKS.T[:, None, None, None], axis=0)
    return np.float32((1 - distances / width).clip(min=0))


def atlas_of(atlas=None, **options):
    return load_atlas(Parcellation.model_validate({"atlas": atlas, **options}))


def write_spheres(path, centres=CENTRES, **columns):
    return write_tsv(path, dict(zip("xyz", centres.T, strict=True)) | columns)


def slabs(*spans):
    """Return labels from 1 for these ranges of x."""
    labels = np.zeros(SHAPE, np.int16)
    for label, (start, stop) in enumerate(spans, 1):
        labels[start:stop] = label
    return labels


@pytest.fixture
def maps(tmp_path):
    return write_image(tmp_path / "maps.nii", blobs())


@pytest.mark.filterwarnings("ignore:Resampling")
@pytest.mark.parametrize("affine", [AFFINE, OBLIQUE], ids=["same grid", "oblique"])
@pytest.mark.parametrize("kind", ["sparse maps", "signed maps", "spheres", "tiny spheres"])
def test_signals_equal_nilearns_within_a_mask(kind, affine, tmp_path):
    is_inside = np.random.default_rng(1).random(SHAPE) < (2 if kind == "tiny spheres" else 0.8)
    mask = write_image(tmp_path / "mask.nii", np.uint8(is_inside), affine)
    run = write_image(tmp_path / "run.nii", RUN, affine)
    if "maps" in kind:
        rim = 0.05 * np.random.default_rng(2).normal(size=(*SHAPE, 3)) * (kind == "signed maps")
        options = {"atlas": write_image(tmp_path / "maps.nii", blobs(2.5) + rim)}
        masker = NiftiMapsMasker(options["atlas"], mask_img=mask, standardize=None, reports=False)
    else:
        radius = 0.5 if kind == "tiny spheres" else 6
        options = {"atlas": write_spheres(tmp_path / "spheres.tsv"), "radius": radius}
        masker = NiftiSpheresMasker(
            CENTRES, radius, mask_img=mask, allow_overlap=True, standardize=None, reports=False
        )
    expected = masker.fit_transform(run)
    assert_allclose(region_averages(run, atlas_of(**options, mask=mask)), expected, rtol=1e-5)
    # A background of 0 or NaN acts as that mask does.
    for background in (0, np.nan):
        write_image(run, np.where(is_inside[..., None], RUN, background), affine)
        assert_allclose(region_averages(run, atlas_of(**options)), expected, rtol=1e-5)


def test_a_voxel_that_lacks_one_volume_is_left_out_of_that_one(maps, tmp_path):
    signals = np.random.default_rng(0).normal(size=(4, 3))
    run = blobs() @ signals.T
    run[3, 2, 2, 1] = np.nan
    run[..., 2] = np.nan
    signals[2] = np.nan
    fitted = region_averages(write_image(tmp_path / "run.nii", run), atlas_of(maps))
    assert_allclose(fitted, signals, atol=1e-6)


def test_a_map_that_is_mostly_out_of_view_is_missing_and_leaks_into_no_other(maps, tmp_path):
    flipped = AFFINE @ [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, 7], [0, 0, 0, 1]]
    image = write_image(tmp_path / "map.nii", (blobs() @ [500, 2, 3])[:, :, :3:-1], flipped)
    assert_allclose(region_averages(image, atlas_of(maps)), [[np.nan, 2, 3]], rtol=1e-5)


def test_maps_that_differ_only_out_of_view_are_both_missing(tmp_path):
    weights = blobs()
    weights[..., 1] = weights[..., 0]
    weights[9, 0, 0, 1] = 2
    atlas = atlas_of(write_image(tmp_path / "maps.nii", weights))
    values = weights @ [1, 2, 3]
    assert_allclose(region_averages(write_image(tmp_path / "a.nii", values), atlas), [[1, 2, 3]])
    cut = write_image(tmp_path / "b.nii", values[:9])
    assert_allclose(region_averages(cut, atlas), [[np.nan, np.nan, 3]])


def test_a_sphere_keeps_what_is_in_view_and_is_missing_with_nothing(tmp_path):
    centres = np.array([[0.0, 0, 0], [-15, 0, 0], [-40, 0, 0]])
    atlas = atlas_of(write_spheres(tmp_path / "s.tsv", centres, radius=[5, 3, 3]))
    means = region_averages(write_image(tmp_path / "run.nii", RUN), atlas)
    assert_allclose(means[:, 1], RUN[0, 4, 4])
    assert np.isnan(means[:, 2]).all()
    with pytest.raises(InputError, match="only 0% of the atlas"):
        region_averages(write_image(tmp_path / "far.nii", RUN, AFFINE + 90 * np.eye(4, k=3)), atlas)


@pytest.mark.parametrize(
    ("volumes", "message"),
    [
        (blobs()[..., [0, 1, 2, 0]], "replace almost exactly.*: 1, 4"),
        (blobs() * [1, 0, 1], "Volume 2 .* is empty"),
        (np.stack([slabs(*zip(range(9), range(1, 10), strict=True))] * 2, -1), "a label image in"),
    ],
)
def test_what_is_no_set_of_maps_is_refused(volumes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        atlas_of(write_image(tmp_path / "maps.nii", volumes))


def test_a_map_lies_at_its_main_cluster_and_is_painted_to_its_peak(tmp_path):
    weights = blobs(2)
    bilateral = np.stack([0.9 * weights[..., 0] + weights[..., 2], 7 * weights[..., 1]], axis=-1)
    atlas = atlas_of(write_image(tmp_path / "maps.nii", bilateral))
    assert_allclose(atlas.coordinates, 3 * PEAKS[[2, 1]] - 12, atol=1e-6)
    assert_allclose(atlas.volume.paint(np.array([5, -2]))[*PEAKS.T], [4.5, -2, 5], rtol=1e-6)


def test_a_voxel_of_a_join_belongs_to_the_first_part_on_any_grid(maps, tmp_path):
    first = write_image(tmp_path / "first.nii", slabs((0, 1), (1, 3)))
    finer = AFFINE @ [[0.5, 0, 0, -0.25], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    second = write_image(tmp_path / "second.nii", slabs((2, 5), (5, 6)).repeat(2, axis=0), finer)
    spheres = write_spheres(tmp_path / "s.tsv", np.array([[6.0, 0, 0], [12, 6, 6]]), radius=[3, 1])
    atlas = atlas_of(join=[first, second, spheres])
    assert atlas.names == ["first_1", "first_2", "second_1", "second_2", "s_1", "s_2"]
    assert "second leaves 25.0% of itself" in atlas.remarks[0]

    run = write_image(tmp_path / "run.nii", RUN)
    by_slab = [RUN[a:b].mean(axis=(0, 1, 2)) for a, b in ((0, 1), (1, 3), (3, 5), (5, 6))]
    sphere = RUN[[6, 7, 6, 6, 6, 6], [4, 4, 3, 5, 4, 4], [4, 4, 4, 4, 3, 5]].mean(axis=0)
    expected = np.column_stack([*by_slab, sphere, RUN[8, 6, 6]])
    assert_allclose(region_averages(run, atlas), expected)
    # Dropping a region gives its voxels to no other.
    assert_allclose(region_averages(run, atlas.take(np.array([0, 2, 4]))), expected[:, ::2])
    painted = atlas.volume.paint(np.arange(1.0, 7))
    assert_array_equal(painted, atlas.volume.nodes)

    with pytest.raises(InputError, match="cover over 75% of these regions of s: 1"):
        atlas_of(join=[maps, write_spheres(spheres, np.array([[9.0, 6, 3], [-9, 9, 6]]))])


def test_joined_names_take_their_parts_title_only_if_they_clash(tmp_path):
    def names(title, *regions):
        return {"names": write_tsv(tmp_path / f"{title}.tsv", {"name": regions})}

    parts = [names("a", "V1", "Insula"), names("b", "Pons", "Vermis"), names("c", "insula", "Cau")]
    expected = ["a_V1", "a_Insula", "Pons", "Vermis", "c_insula", "c_Cau"]
    assert atlas_of(join=parts).names == expected


@pytest.mark.parametrize(
    ("parcellation", "message"),
    [
        ({"join": ["aal"]}, "join should have at least 2"),
        ({"join": ["aal", "a.dlabel.nii"]}, "is for atlases of voxels"),
        ({"join": ["aal", {"names": "a.tsv"}]}, "every part"),
        ({"join": ["aal", "power"], "atlas": "aal"}, "belong within the parts"),
        ({"join": ["aal", "difumo"]}, "difumo needs a resolution: 64, 128"),
        ({"atlas": "aal", "radius": 4}, "only spheres have a radius"),
        ({"names": "a.tsv", "networks": "schaefer"}, "two atlases of voxels"),
    ],
)
def test_keys_that_do_not_fit_are_refused(parcellation, message):
    config = {"dataset": "simulated_blocks", "features": "regions", "model": "ridge"}
    with pytest.raises(InputError, match=message):
        load_config(config | {"parcellation": parcellation})


def test_a_join_is_one_variant_and_lends_no_key_to_other_atlases():
    join = {
        "join": [{"atlas": "schaefer", "resolution": 100}, {"atlas": "a.nii", "names": "a.txt"}]
    }
    config = {"dataset": "simulated_blocks", "features": "regions", "model": "ridge"}
    others = [{"atlas": "b.nii", "names": "b.txt"}, "power"]
    loaded = load_config(config | {"parcellation": [join, *others]})
    names = [variant.name.removesuffix(",regions,ridge") for variant in loaded.variants]
    assert names == ["schaefer100+a", "b.nii", "power"]
    assert load_config(loaded.resolved).variants == loaded.variants
    swept = load_config(config | {"parcellation": join, "over": {"parcellation": ["aal", join]}})
    assert [bool(variant.parcellation.join) for variant in swept.variants] == [False, True]


def test_the_cache_key_follows_all_that_defines_the_regions(maps, tmp_path):
    spheres = write_spheres(tmp_path / "s.tsv", np.array([[-9.0, 9, 6], [12, -9, -9]]))
    mask = write_image(tmp_path / "mask.nii", slabs((1, 9)))
    atlases = [
        atlas_of(maps),
        atlas_of(maps, mask=mask),
        atlas_of(maps).take(np.array([0, 1])),
        atlas_of(write_image(tmp_path / "wider.nii", blobs(3.1))),
        atlas_of(spheres),
        atlas_of(spheres, radius=4),
        atlas_of(join=[spheres, maps]),
        atlas_of(join=[maps, spheres]),
    ]
    keys = [key_of(atlas.volume.arrays()) for atlas in atlases]
    assert len(set(keys)) == len(keys)
    assert keys == [key_of(regions_from_arrays(a.volume.arrays()).arrays()) for a in atlases]


def test_a_saved_model_needs_no_atlas_file_and_still_fits_a_dropped_map(maps, tmp_path):
    random = np.random.default_rng(0)
    images = [
        write_image(tmp_path / f"{n}.nii", random.normal(size=SHAPE) + n % 2 * blobs()[..., 0])
        for n in range(12)
    ]
    spheres = write_spheres(tmp_path / "s.tsv", np.array([[-9.0, 9, 6], [12, -9, -9]]))
    mask = write_image(tmp_path / "mask.nii", slabs((1, 9)))
    dataset = {"source": "table", "path": write_table(tmp_path, images), "target": "group"}
    method = {"features": "regions", "model": {"method": "ridge", "alpha": 1}, "cv": {"folds": 2}}
    parcellation = {"join": [spheres, maps], "mask": mask}
    config = {"dataset": dataset | {"drop_regions": ["maps_2"]}, "parcellation": parcellation}
    model = graphfmri.fit(config | method, out=tmp_path / "model", jobs=1)

    signals = np.vstack([region_averages(image, atlas_of(**parcellation)) for image in images])
    for path in (maps, spheres, mask):
        path.unlink()
    from_images = graphfmri.predict(model, {"dataset": dataset}, jobs=1, write=False)
    np.save(tmp_path / "signals.npy", signals)
    people = write_tsv(tmp_path / "people.tsv", {"subject": range(12)})
    regional = {"source": "table", "path": people, "maps": tmp_path / "signals.npy"}
    from_signals = graphfmri.predict(model, {"dataset": regional}, jobs=1, write=False)
    assert_allclose(from_images.score, from_signals.score, atol=1e-6)


def test_difumo_and_msdl_are_read_from_nilearns_cache(data):
    folder = data / "difumo_atlases"
    weights = np.eye(64, dtype=np.float32).reshape(4, 4, 4, 64)
    write_image(folder / "64/2mm/maps.nii.gz", weights)
    table = {
        "Component": range(1, 65),
        "Difumo_names": ["Insula", "Insula", *(f"Sulcus {n}" for n in range(62))],
        "Yeo_networks7": ["VisCent", "DefaultB", *["No network found"] * 62],
    }
    pd.DataFrame(table)[::-1].to_csv(folder / "64/labels_64_dictionary.csv", index=False)
    (folder / "README.md").touch()
    difumo = atlas_of("difumo", resolution=64)
    assert difumo.names[:3] == ["Insula 1", "Insula 2", "Sulcus 0"]
    assert difumo.networks[:3] == ["Vis", "Default", NO_NETWORK]

    folder = data / "msdl_atlas/MSDL_rois"
    write_image(folder / "msdl_rois.nii", blobs())
    rows = [
        "x,y,z,name,net name",
        "-6,-6,-6, L Aud, Aud",
        "0,0,0, Striate, Striate",
        "9,6,3,R Aud,Aud",
    ]
    (folder / "msdl_rois_labels.csv").write_text("\n".join(rows))
    msdl = atlas_of("msdl")
    assert (msdl.names, msdl.networks) == (["L Aud", "Striate", "R Aud"], ["Aud", "Striate", "Aud"])
    with pytest.raises(RunError, match="Cannot download the atlas difumo"):
        atlas_of("difumo", resolution=128)


def test_named_spheres_keep_their_names_with_their_places(tmp_path, executor):
    seitzman = atlas_of("seitzman")
    sides = np.array([name.split()[0] for name in seitzman.names])
    x = seitzman.coordinates[:, 0]
    assert x[sides == "cortexL"].max() < 0 < x[sides == "cortexR"].min()
    assert set(seitzman.volume.radii[sides == "thalamus"]) == {4}
    assert set(atlas_of("seitzman", radius=3).volume.radii) == {3}
    dosenbach = atlas_of("dosenbach")
    assert (dosenbach.names[0], dosenbach.networks[0]) == ("vmPFC 1", "default")
    assert_array_equal(dosenbach.coordinates[0], [6, 64, 3])
    np.save(tmp_path / "run.npy", np.random.default_rng(0).normal(size=(40, 160)))
    with pytest.raises(InputError, match="different orders"):
        load(
            executor, dosenbach, {"target": "unused"}, source="files", pattern=tmp_path / "run.npy"
        )


def test_networks_are_derived_only_on_request_and_are_marked(maps, data, tmp_path, executor):
    assert atlas_of(maps).networks is None
    with pytest.raises(RunError, match="Cannot download the atlas schaefer"):
        atlas_of(maps, networks="schaefer")
    stem = data / "schaefer_2018" / "Schaefer2018_200Parcels_7Networks_order"
    write_image(stem.with_name(f"{stem.name}_FSLMNI152_2mm.nii.gz"), slabs((0, 3), (3, 6)))
    stem.with_suffix(".txt").write_text(
        "1\t7Networks_LH_Vis_1\t1\t2\t3\t0\n2\t7Networks_LH_Cont_PFCl_1\t1\t2\t3\t0\n"
    )
    options = Parcellation.model_validate({"atlas": maps, "networks": "schaefer"})
    atlas = load_atlas(options)
    assert atlas.networks == ["Vis", "Cont", NO_NETWORK]
    features = feature_frame(FeatureLayout("nodes", ["regions"]), atlas)
    assert set(features.networks_derived_from) == {"Schaefer's atlas"}

    images = [write_image(tmp_path / f"{n}.nii", RUN[..., n]) for n in range(5)]
    config = {
        "dataset": {"source": "table", "path": write_table(tmp_path, images), "target": "group"},
        "parcellation": {"atlas": maps, "networks": "schaefer"},
        "features": "regions",
        "model": "ridge",
    }
    methods = methods_of(validate_plan(make_plan(load_config(config), executor), executor))
    assert "least-squares fit" in methods.paragraphs[1]
    assert "to the network of the Schaefer atlas (Schaefer et al. 2018)" in methods.paragraphs[1]
    assert methods.references[0].startswith("Schaefer A")

    with pytest.raises(InputError, match="in the space MNIInfant, and Schaefer's atlas in MNI152"):
        atlas_of(write_image(tmp_path / "tpl-MNIInfant_maps.nii", blobs()), networks="schaefer")


def test_real_atlases_have_their_names_and_networks_in_place(real_data):
    folder = real_data / "atlases"
    cortex = {"atlas": folder / "schaefer200.nii.gz", "names": folder / "schaefer200_labels.txt"}
    subcortex = {
        "atlas": folder / "Tian_Subcortex_S1_3T_2009cAsym.nii.gz",
        "names": folder / "Tian_Subcortex_S1_3T_label.txt",
    }
    joined = atlas_of(join=[cortex, subcortex], networks=cortex)
    places = dict(zip(joined.names, joined.coordinates, strict=True))
    assert_allclose(places["AMY-lh"], [-24, -4, -20], atol=3)
    assert_allclose(places["CAU-rh"], [13, 10, 10], atol=3)
    assert joined.networks == [name.split("_")[1] for name in joined.names[:200]] + 16 * [
        NO_NETWORK
    ]

    # The networks that come with graphfmri are the derived ones.
    assert atlas_of("power").networks == atlas_of("power", networks=cortex).networks
    aal = atlas_of(folder / "aal116.nii.gz", names=folder / "aal116_labels.txt", networks=cortex)
    table = pd.read_csv(derived_networks._TABLE, sep="\t").query("atlas == 'aal'")
    assert (aal.names[:90], aal.networks[:90]) == (list(table.region), list(table.network))
    assert set(aal.networks[90:]) == {NO_NETWORK}


def test_real_difumo_is_named_in_order_and_fits_as_least_squares(real_data):
    folder = real_data / "atlases"
    atlas = atlas_of(folder / "difumo64_3mm.nii.gz", names=folder / "difumo64_labels.csv")
    places = dict(zip(atlas.names, atlas.coordinates, strict=True))
    assert_allclose(np.abs(places["Putamen"]), [26, 2, 2], atol=5)
    assert_allclose(np.abs(places["Thalamus"])[1:], [17, 7], atol=5)
    assert places["Intraparietal sulcus LH"][0] < -30 < 30 < places["Intraparietal sulcus RH"][0]

    image = nib.load(real_data / "heat_maps/heat_sub_01.nii.gz")
    values = image.get_fdata()
    extraction = atlas.volume.on_image(image.shape, image.affine)
    indices = np.column_stack(np.unravel_index(extraction.voxels, image.shape, order="F"))
    on_maps = nib.affines.apply_affine(np.linalg.solve(atlas.volume.affine, image.affine), indices)
    first_map = nib.load(folder / "difumo64_3mm.nii.gz").dataobj[..., 0]
    weights = extraction.parts[0].weights.toarray()
    assert_allclose(weights[:, 0], map_coordinates(first_map, on_maps.T, order=1), atol=1e-7)
    at_voxels = values[*indices.T]
    expected = np.linalg.lstsq(weights[at_voxels != 0], at_voxels[at_voxels != 0])[0]
    assert_allclose(extraction.signals([at_voxels])[0][0], expected, rtol=1e-8)
