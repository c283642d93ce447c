"""Each feature method as an expert would script it, with nilearn, scikit-learn and NumPy.

A script imports only what it uses, when it uses it, since its start is timed too.
"""

import numpy as np


class Script:
    """The steps of a method. These defaults are those of `regions`."""

    scaled = True
    refit_in_inner_folds = False
    n_bands = 1
    """If above 1, inner folds choose the weights of so many groups of features."""

    def __init__(self, study):
        self.study = study

    def read(self):
        if self.study.maps.exists():
            return np.load(self.study.maps)
        return [np.loadtxt(file) for file in self.study.table.file]

    def rows(self, samples):
        """Return what depends on each sample alone, with the samples along the first axis."""
        return samples

    def embeddings(self):
        """Return the alternatives for what a fold fits: transformers, or None for nothing."""
        return [None]

    def modes(self, normalised=False):
        from scipy.sparse.csgraph import laplacian

        return np.linalg.eigh(laplacian(np.load(self.study.graph), normed=normalised))

    def wavelets(self):
        """Return (n_regions, 6 n_regions) Meyer's wavelets, as columns."""
        from pygsp import filters, graphs

        graph = graphs.Graph(np.load(self.study.graph))
        graph.compute_fourier_basis()
        responses = filters.Meyer(graph, 6).evaluate(graph.e)
        return np.hstack([(graph.U * response) @ graph.U.T for response in responses])


def _correlations(scans):
    return np.array([np.corrcoef(scan.T) for scan in scans])


def _edges(matrices):
    rows, columns = np.triu_indices(matrices.shape[-1], 1)
    return matrices[:, rows, columns]


def _logarithms(correlations):
    identity = np.eye(correlations.shape[-1])
    eigenvalues, vectors = np.linalg.eigh((correlations + identity) / 2)
    logarithms = (vectors * np.log(eigenvalues)[:, None]) @ vectors.swapaxes(1, 2)
    diagonals = np.einsum("sii->si", logarithms)
    return np.hstack([_edges(logarithms), diagonals / np.sqrt(2)])


def _subbands(scan):
    """Return (5, n_volumes, n_regions) PyWavelets' transform of the mirrored scan."""
    import pywt

    n_volumes = len(scan)
    n_padded = -(-2 * n_volumes // 16) * 16  # it takes only multiples of 2 ** levels
    mirrored = np.pad(scan, [(0, n_padded - n_volumes), (0, 0)], "symmetric")
    bands = pywt.swt(mirrored, "sym4", 4, axis=0, trim_approx=True, norm=True)
    return np.array(bands[::-1])[:, :n_volumes]


class Direct(Script):
    def rows(self, samples):
        return _edges(_correlations(samples))


class Dissimilarity(Direct):
    """All distances are computed once, and a fold takes its training columns."""

    refit_in_inner_folds = True

    def rows(self, samples):
        from scipy.spatial.distance import pdist, squareform

        distances = squareform(pdist(super().rows(samples), "cityblock"))
        return np.column_stack([np.arange(len(distances)), distances])

    def embeddings(self):
        return [_TrainingColumns()]


class _TrainingColumns:
    def fit_transform(self, rows):
        self.columns = 1 + rows[:, 0].astype(int)
        return self.transform(rows)

    def transform(self, rows):
        return rows[:, self.columns]


class Spectral(Direct):
    refit_in_inner_folds = True

    def embeddings(self):
        from sklearn.decomposition import KernelPCA

        return [KernelPCA(20, eigen_solver="dense")]  # exact, and far faster than PCA's SVD


class Logarithm(Script):
    scaled = False

    def rows(self, samples):
        return _logarithms(_correlations(samples))


class Multiband(Script):
    scaled = False
    n_bands = 5

    def rows(self, samples):
        return np.array([_logarithms(_correlations(_subbands(scan))).ravel() for scan in samples])


class Tangent(Script):
    scaled = False

    def rows(self, samples):
        correlations = _correlations(samples)
        return (correlations + np.eye(correlations.shape[-1])) / 2

    def embeddings(self):
        return [NilearnTangent()]


class NilearnTangent:
    """nilearn's tangent space of ready matrices."""

    def fit_transform(self, matrices):
        from nilearn.connectome import ConnectivityMeasure
        from sklearn.covariance import EmpiricalCovariance

        class Ready(EmpiricalCovariance):
            def fit(self, X, y=None):
                self.covariance_ = X
                return self

        self.measure = ConnectivityMeasure(Ready(), "tangent", vectorize=True)
        return self.measure.fit_transform(list(matrices))

    def transform(self, matrices):
        return self.measure.transform(list(matrices))


class Topology(Script):
    def rows(self, samples):
        import bct

        rows = []
        for weights in np.maximum(_correlations(samples), 0):
            np.fill_diagonal(weights, 0)
            lengths = bct.weight_conversion(weights, "lengths")
            distances = bct.distance_wei(lengths)[0]
            np.fill_diagonal(distances, np.inf)
            measures = [
                bct.strengths_und(weights),
                bct.clustering_coef_wu(weights),
                (1 / distances).mean(axis=1),
                bct.betweenness_wei(lengths),
            ]
            rows.append(np.concatenate(measures))
        return np.array(rows)


class Energy(Script):
    def rows(self, samples):
        wavelets = self.wavelets()
        rows = []
        for scan in samples:
            bands = _subbands(scan)
            bands /= np.sqrt(bands.var(axis=1).sum(axis=0))
            rows.append(np.log((bands @ wavelets).var(axis=1) + 1e-6).ravel())
        return np.array(rows)


class Spectrum(Script):
    def rows(self, samples):
        from scipy.stats import zscore

        _, modes = self.modes(normalised=True)
        return np.log([((zscore(scan) @ modes) ** 2).mean(axis=0) for scan in samples])


class Decoupling(Script):
    def rows(self, samples):
        return _correlations(samples)

    def embeddings(self):
        return [_AtHalfTheEnergy(self.modes(normalised=True)[1])]


class _AtHalfTheEnergy:
    def __init__(self, modes):
        self.modes = modes

    def fit_transform(self, correlations):
        energy = np.diag(self.modes.T @ correlations.mean(axis=0) @ self.modes)
        smooth = self.modes[:, : np.argmax(energy.cumsum() >= energy.sum() / 2) + 1]
        self.low_pass = smooth @ smooth.T
        return self.transform(correlations)

    def transform(self, correlations):
        high_pass = np.eye(len(self.low_pass)) - self.low_pass
        coupled, decoupled = (
            ((correlations @ band) * band).sum(axis=1) for band in (self.low_pass, high_pass)
        )
        return np.log2(decoupled / coupled) / 2


class GlobalMean(Script):
    def rows(self, samples):
        return samples.mean(axis=1, keepdims=True)


class Fourier(Script):
    def rows(self, samples):
        return samples @ self.modes()[1]


class Sgwt(Script):
    def rows(self, samples):
        return samples @ self.wavelets()


class WeightedSgwt(Script):
    scaled = False  # the regions are, before the transform
    n_bands = 6

    def __init__(self, study):
        super().__init__(study)
        self.transform = self.wavelets()

    def embeddings(self):
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer, StandardScaler

        return [make_pipeline(StandardScaler(), FunctionTransformer(lambda X: X @ self.transform))]


class Voxels(Script):
    def read(self):
        import nibabel

        files = [self.study.folder / file for file in self.study.table.file]
        volumes = np.array([nibabel.load(file).get_fdata(dtype=np.float32) for file in files])
        return volumes[:, volumes.any(axis=0)].astype(float)


SCRIPTS = {
    "direct": Direct,
    "dissimilarity": Dissimilarity,
    "spectral": Spectral,
    "logarithm": Logarithm,
    "multiband": Multiband,
    "tangent": Tangent,
    "topology": Topology,
    "energy": Energy,
    "spectrum": Spectrum,
    "decoupling": Decoupling,
    "regions": Script,
    "global_mean": GlobalMean,
    "fourier": Fourier,
    "sgwt": Sgwt,
    "weighted_sgwt": WeightedSgwt,
    "voxels": Voxels,
}
