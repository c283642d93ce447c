"""Every format of regional data gives the same numbers, and a damaged file is named."""

import h5py
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat, savemat

from graphfmri.data.formats.regional_files import read_grid
from graphfmri.data.sources.dataset import Events
from graphfmri.data.study.scans.confounds import Confounds
from graphfmri.data.study.scans.events import cut_run
from graphfmri.errors import InputError
from tests.data.builders import load, noise, write_study, write_table, write_tsv

NAMES = ["V1_L", "V1_R", "PCC", "mPFC", "Insula", "Thalamus"]
SERIES = noise(0).round(5)
UNUSED = {"target": "unused"}


def frame(columns=NAMES, index=None):
    return pd.DataFrame(SERIES, index, columns)


def save_v73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["ts"] = SERIES.T
        file["tr"] = [[2.0]]
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_cifti(path):
    models = [nib.cifti2.BrainModelAxis.from_surface([n], 6, "CortexLeft") for n in range(6)]
    parcels = nib.cifti2.ParcelsAxis.from_brain_models(list(zip(NAMES, models, strict=True)))
    nib.Cifti2Image(SERIES, (nib.cifti2.SeriesAxis(0, 0.72, 40), parcels)).to_filename(path)


WRITERS = {
    "plain.txt": lambda path: np.savetxt(path, SERIES),
    "aligned.txt": lambda path: np.savetxt(path, SERIES, "%16.7e", newline=" \r\n"),
    "commented.txt": lambda path: np.savetxt(path, SERIES, header=" ".join(NAMES)),
    "cpac.1D": lambda path: frame([f"#{n}" for n in (2001, 2002, 2101, 2102, 2111, 2112)]).to_csv(
        path, sep="\t", index=False
    ),
    "numbered.tsv": lambda path: frame(range(1, 7)).to_csv(path, sep="\t", index=False),
    "labelled.csv": lambda path: frame([1, 2, 7, 1001, 1002, 2001]).to_csv(path, index=False),
    "pandas.csv": lambda path: frame(None).to_csv(path),
    "indexed.csv": lambda path: frame().to_csv(path),
    "index_only.csv": lambda path: frame().to_csv(path, header=False),
    "timed.csv": lambda path: frame(index=np.arange(40) * 0.72).to_csv(
        path, index_label="Time (s)"
    ),
    "r.txt": lambda path: frame(index=range(1, 41)).to_csv(
        path, sep=" ", index_label=False, quoting=2
    ),
    "excel.csv": lambda path: frame().to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig"
    ),
    "titled.csv": lambda path: path.write_text(
        "Run 1,,,,,\n,,,,,\n" + frame().to_csv(index=False) + ",,,,,\n"
    ),
    "trailing.tsv": lambda path: np.savetxt(path, SERIES, delimiter="\t", newline="\t\n"),
    "by_rows.csv": lambda path: np.savetxt(path, SERIES.T, delimiter=","),
    "by_named_rows.csv": lambda path: frame().T.to_csv(path),
    "array.npy": lambda path: np.save(path, SERIES),
    "archive.npz": lambda path: np.savez(path, ts=SERIES, tr=2.0, names=NAMES),
    "v5.mat": lambda path: savemat(path, {"run": {"ts": SERIES, "tr": 2.0}}),
    "v73.mat": save_v73,
    "run.ptseries.nii": save_cifti,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_way_of_saving_a_series_gives_the_same_numbers(tmp_path, executor, name):
    WRITERS[name](tmp_path / name)
    study = load(executor, path=write_table(tmp_path, [name]), regions=6, call=UNUSED)
    assert_allclose(study.stored[0].load().series, SERIES, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "first", "tr"),
    [
        ("cpac.1D", "2001", None),
        ("numbered.tsv", "1", None),
        ("timed.csv", "V1_L", None),
        ("by_named_rows.csv", "V1_L", None),
        ("run.ptseries.nii", "V1_L", 0.72),
    ],
)
def test_names_settle_the_axis(tmp_path, executor, name, first, tr):
    WRITERS[name](tmp_path / name)
    study = load(executor, path=write_table(tmp_path, [name]), call=UNUSED)
    assert (len(study.domain.names), study.domain.names[0], study.domain.named) == (6, first, True)
    assert study.stored[0].load().tr == tr


def test_matlab_73_is_transposed_back(tmp_path):
    save_v73(tmp_path / "run.mat")
    assert_array_equal(read_grid(tmp_path / "run.mat").values, SERIES)


def test_integer_data_keep_their_first_row_and_column(tmp_path):
    counts = np.random.default_rng(0).integers(500, 900, (20, 6))
    np.savetxt(tmp_path / "counts.txt", counts, "%d")
    assert_array_equal(read_grid(tmp_path / "counts.txt").values, counts)


@pytest.mark.parametrize("transposed", [False, True])
def test_the_dimension_that_all_files_share_is_the_regions(tmp_path, executor, transposed):
    runs = [noise(0, 78), noise(1, 168), noise(2, 409)]
    path = write_study(tmp_path, [run.T if transposed else run for run in runs])
    for sample, run in zip(load(executor, path=path, call=UNUSED).stored, runs, strict=True):
        assert_array_equal(sample.load().series, run)


@pytest.mark.parametrize("regions", [(30, 30), (30, 29)])
def test_shapes_that_do_not_settle_the_axis_ask_for_regions(tmp_path, executor, regions):
    path = write_study(tmp_path, [noise(seed, 40, n) for seed, n in enumerate(regions)])
    with pytest.raises(InputError, match=r"Set `dataset\.regions`"):
        load(executor, path=path, target="group")


def test_an_atlas_settles_the_axis_and_must_fit(tmp_path, executor, atlas):
    study = load(executor, atlas, path=write_study(tmp_path, [SERIES.T]), call=UNUSED)
    assert_array_equal(study.stored[0].load().series, SERIES)
    with pytest.raises(InputError, match="has 5 regions, but the atlas has 6"):
        load(executor, atlas, path=write_study(tmp_path, [SERIES[:, :5]]), call=UNUSED)


def test_columns_are_aligned_by_name(tmp_path, executor, atlas):
    shuffle = [3, 0, 5, 1, 2, 4]
    write_tsv(tmp_path / "a.tsv", frame())
    write_tsv(tmp_path / "b.tsv", pd.DataFrame(noise(1), columns=NAMES).iloc[:, shuffle])
    study = load(executor, path=write_table(tmp_path, ["a.tsv", "b.tsv"]), target="group")
    assert study.domain.names == NAMES
    assert_array_equal(study.stored[1].load().series, noise(1))

    write_tsv(tmp_path / "b.tsv", frame(range(1, 7)).iloc[:, shuffle])
    with pytest.raises(InputError, match=r"b\.tsv\) has no region 'V1_L'"):
        load(executor, path=tmp_path / "samples.tsv", target="group")
    study = load(executor, atlas, path=write_table(tmp_path, ["b.tsv"]), call=UNUSED)
    assert_array_equal(study.stored[0].load().series, SERIES)


@pytest.mark.parametrize(
    "name", ["array.npy", "archive.npz", "v5.mat", "v73.mat", "run.ptseries.nii"]
)
def test_a_truncated_file_is_named(tmp_path, name):
    WRITERS[name](tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-700])
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read_grid(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "0.1,0.2,0.3\n0.4,0.5,0.7\n0.2,0.9,0.1\n0.3,0.",
            "line 4: 2 values where other rows have 3",
        ),
        ("0.1,oops,0.3\n0.4,0.5,0.7\n0.2,0.9,0.1\n", "line 1: 'oops' is not a number"),
        ("0.1,0.2,0.3\n,,\n0.2,0.9,0.1\n", "line 2: the row is empty"),
        ("0,15\n1,25\n-3,5\n", "line 1: '0,15' may be one number or two"),
        ("a,b\n1.5 mV,2.5\n0.5 mV,3.5\n", "line 3: '0.5 mV' is not a number"),
    ],
)
def test_damaged_text_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "run.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_grid(tmp_path / "run.csv")


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!"])
@pytest.mark.parametrize("row, column", [(0, 0), (0, 2), (3, 0)])
def test_a_spreadsheet_error_is_a_missing_value_and_no_comment(tmp_path, error, row, column):
    expected = np.rint(100 * noise(0, 12, 4))
    expected[row, column] = np.nan
    pd.DataFrame(expected, columns=list("abcd")).to_csv(
        tmp_path / "a.csv", na_rep=error, index=False, float_format="%g"
    )
    assert_array_equal(read_grid(tmp_path / "a.csv").values, expected)


def test_a_word_in_the_first_row_of_whole_numbers_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c,d\n3,lost,9,1\n7,2,5,8\n1,6,2,9\n4,3,8,2\n")
    with pytest.raises(InputError, match="line 2: 'lost' is not a number"):
        read_grid(tmp_path / "a.csv")


@pytest.mark.parametrize("names", [list("abcde"), [11, 2, 30, 4, 5]])
def test_a_matrix_that_was_sorted_along_one_axis(tmp_path, names):
    matrix = pd.DataFrame(np.cov(noise(0, 5, 20)), names, names)
    matrix.iloc[[3, 0, 4, 2, 1]].to_csv(tmp_path / "a.csv", index_label="region")
    assert_allclose(read_grid(tmp_path / "a.csv").values, matrix)


def test_pickles_are_refused_and_several_arrays_need_a_choice(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{"a": 1}, None]))
    with pytest.raises(InputError, match="Python objects"):
        read_grid(tmp_path / "objects.npy")
    savemat(tmp_path / "two.mat", {"raw": noise(1), "clean": SERIES})
    with pytest.raises(InputError, match=r"several arrays \(raw, clean\)"):
        read_grid(tmp_path / "two.mat")
    assert_array_equal(read_grid(tmp_path / "two.mat", "clean").values, SERIES)


def test_connectivity_matrices(tmp_path, executor):
    matrices = [np.corrcoef(noise(seed).T) for seed in range(2)]
    with pytest.raises(InputError, match="square and symmetric"):
        load(executor, path=write_study(tmp_path, matrices), target="group")
    fisher = [np.arctanh(matrix - np.diag(np.diag(matrix))) for matrix in matrices]
    for kind, saved in [("matrix", matrices), ("matrix", np.triu(matrices)), ("fisher_z", fisher)]:
        study = load(executor, path=write_study(tmp_path, saved), target="group", kind=kind)
        assert_allclose([sample.load().matrix for sample in study.stored], matrices)
    with pytest.raises(InputError, match="not a square matrix"):
        load(executor, path=write_study(tmp_path, [noise(0, 7)]), kind="matrix", call=UNUSED)


class TestRealFiles:
    @pytest.fixture
    def formats(self, real_data):
        return real_data / "formats"

    @pytest.mark.parametrize(
        ("name", "oracle"),
        [
            ("Caltech_0051456_rois_aal.1D", np.loadtxt),
            ("ROISignals_Sub_01.mat", lambda path: loadmat(path)["ROISignals"]),
            ("sub-044_timeseries_aal.csv", lambda path: np.loadtxt(path, delimiter=",").T),
        ],
    )
    def test_series(self, tmp_path, executor, formats, name, oracle):
        study = load(
            executor, path=write_table(tmp_path, [formats / name]), regions=116, call=UNUSED
        )
        assert_array_equal(study.stored[0].load().series, oracle(formats / name))

    @pytest.mark.parametrize(
        ("pattern", "reason"),
        [
            ("*.ptseries.nii", "only 2 volumes of 54 regions"),
            ("*confounds*.tsv", "is a confounds file"),
            ("*_events.tsv", "is an events file"),
            ("fmriprep_file_listing.txt", "is not a number"),
            ("*.json", "not in a format that holds regional data"),
        ],
    )
    def test_what_is_no_signal_is_refused(self, tmp_path, executor, formats, pattern, reason):
        files = sorted(formats.glob(pattern))
        with pytest.raises(InputError) as raised:
            load(executor, path=write_table(tmp_path, files), call=UNUSED)
        for file, problem in zip(files, raised.value.problems, strict=True):
            assert file.name in problem and reason in problem

    def test_events(self, formats):
        cuts, _ = cut_run(formats / "task-sitcomep2_events.tsv", Events(lag=0), 1.0, 1486)
        assert [cut.blocks for cut in cuts] == [[(0, 29)], [(30, 1485)]]
        untimed = formats / "sub-001_ses-02_task-gradCPTface_events.tsv"
        with pytest.raises(InputError, match="499 of 500 events have no onset"):
            cut_run(untimed, Events(column="target_nontarget"), 1.0, 511)

    @pytest.mark.parametrize("strategy", ["simple", "scrubbing", "compcor"])
    @pytest.mark.parametrize(
        "stem", ["test-v21_desc-confounds_timeseries", "test_desc-confounds_regressors"]
    )
    @pytest.mark.filterwarnings("ignore")
    def test_confounds_are_nilearns(self, tmp_path, formats, stem, strategy):
        from nilearn.interfaces.fmriprep import load_confounds_strategy

        for suffix in (".tsv", ".json"):
            (tmp_path / f"sub-1_task-a_desc-confounds_timeseries{suffix}").symlink_to(
                formats / (stem + suffix)
            )
        image = tmp_path / "sub-1_task-a_space-MNI_desc-preproc_bold.nii.gz"
        image.touch()
        expected, mask = load_confounds_strategy(str(image), strategy, demean=False)
        confounds = Confounds.read(formats / f"{stem}.tsv")
        assert_allclose(np.sort(confounds.regressors(strategy)), np.sort(expected), rtol=1e-9)
        assert_array_equal(
            np.flatnonzero(confounds.kept(strategy)), range(30) if mask is None else mask
        )
