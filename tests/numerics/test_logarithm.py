import numpy as np
import pytest
from scipy.linalg import logm

from graphfmri import TangentEmbedding
from graphfmri.errors import InputError
from graphfmri.numerics.graphs.connectivity import correlation, covariance, shrink
from graphfmri.numerics.graphs.edges import unpack
from graphfmri.numerics.graphs.geometry import shrunk_logarithm, tangent_vector

N_VOLUMES = 12
SERIES = np.random.default_rng(0).normal(size=(N_VOLUMES, 40))
WITH_A_FLAT_REGION = SERIES * (np.arange(40) != 7)
MATRICES = {
    "correlation": correlation(SERIES),
    "flat region": correlation(WITH_A_FLAT_REGION),
    "covariance in unlike units": covariance(WITH_A_FLAT_REGION * np.logspace(-3, 3, 40)),
    "already shrunk": correlation(SERIES, 0.2),
    "rounded, and so indefinite": correlation(SERIES).round(3),
}


@pytest.mark.filterwarnings("ignore:logm result may be inaccurate")  # by 1e-12
@pytest.mark.parametrize("shrinkage", [0.01, 0.5, 1])
@pytest.mark.parametrize("name", MATRICES)
def test_the_shortcut_for_few_volumes_equals_scipy_s_logarithm(name, shrinkage):
    expected = tangent_vector(logm(shrink(MATRICES[name], shrinkage)))
    found = shrunk_logarithm(MATRICES[name], shrinkage, N_VOLUMES)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("shrinkage", [0, 1e-15])
def test_it_refuses_what_the_plain_way_refuses(shrinkage):
    with pytest.raises(InputError, match="not positive definite"):
        shrunk_logarithm(MATRICES["correlation"], shrinkage, N_VOLUMES)


def test_a_flat_region_leaves_no_rounding_errors_for_scaling_to_magnify():
    scans = np.random.default_rng(1).normal(size=(6, 60, 40)) * (np.arange(40) != 7)
    matrices = np.array([correlation(scan) for scan in scans])
    embedding = TangentEmbedding(shrinkage=0.5)
    for vectors in (
        embedding.fit_transform(matrices),
        embedding.transform(matrices),
        shrunk_logarithm(matrices[0], 0.5),
        shrunk_logarithm(MATRICES["flat region"], 0.5, N_VOLUMES),
    ):
        assert not unpack(vectors, diagonal=True)[..., 7].any()
