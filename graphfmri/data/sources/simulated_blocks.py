"""Runs that follow Richiardi and colleagues' protocol: blocks of film between blocks of rest.

Amplitudes of neural activity are in units of a region's own fluctuation; those of the measured
signal are in percent of its baseline.
"""

import math
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from graphfmri.arrays import Array, generator
from graphfmri.data.sources.dataset import Dataset, Events
from graphfmri.data.sources.listing import Context, Listing, Scan
from graphfmri.data.table.columns import text_table
from graphfmri.limits import MAX_REGIONS

_REAL_SCANS = (
    "These scans are simulated. For real ones, run configs/movie_vs_rest.yaml, which "
    "`graphfmri init --example movie_vs_rest` also writes."
)
_CYCLES, _MOVIE_SECONDS, _REST_SECONDS = 9, 50, 90
_NETWORKS = 6
_SENSORY, _DEFAULT_MODE = (0, 1), 2

_NETWORK_LOADING = 0.8
_GLOBAL_LOADING = 0.4
_PERSONAL_SPREAD = 0.25  # of each loading, and of the response to the film
# These three give the change in connectivity that SONG shows: see benchmarks/film_effect.py.
_STIMULUS_LOADING = 1.0
_DECOUPLING = 0.5  # the share of its loading that the default mode loses
_PERSONAL_CHANGE = 0.3  # of each loading during the film

_BOLD_PERCENT = 0.5
_ACTIVATION_PERCENT = 0.5
_NOISE_PERCENT = 0.2
_DRIFT_PERCENT = 1.0


class SimulatedBlocksSource(Dataset):
    """Simulated runs in which blocks of film alternate with rest."""

    source: Literal["simulated_blocks"] = "simulated_blocks"
    subjects: Annotated[int, Field(ge=1, le=1000)] = 15
    """The number of people."""
    regions: Annotated[int, Field(ge=6, le=MAX_REGIONS)] = 90
    """The number of regions."""
    tr: Annotated[float, Field(ge=0.1, le=5)] = 1.1
    """Seconds between volumes."""
    effect: Annotated[float, Field(ge=0, le=2)] = 1
    """Scales all that the film changes; at 0 the two conditions are the same process."""
    events: Events = Events()
    """How the runs are cut; by default 5 seconds late, at the peak of the response."""

    def list_scans(self, context: Context) -> Listing:
        subjects = [f"sub-{person + 1:02}" for person in range(self.subjects)]

        def scan(person: int) -> Scan:
            series = simulate_run(self, generator(context.seed, "simulated_blocks", person))
            return Scan(series, self.tr, events=_events(), regions_in_columns=True)

        return Listing(
            text_table({"subject": subjects}),
            [f"simulated run of {subject}" for subject in subjects],
            "simulated_blocks",
            "blocks of film and rest",
            scan,
            simulated=True,
            notes=(_REAL_SCANS,),
        )


def simulate_run(options: SimulatedBlocksSource, random: np.random.Generator) -> Array:
    """One person's (n_volumes, n_regions) BOLD signal."""
    cycle = _MOVIE_SECONDS + _REST_SECONDS
    n_volumes, n_regions = math.ceil(_CYCLES * cycle / options.tr), options.regions
    network = np.arange(n_regions) * _NETWORKS // n_regions
    watching = (np.arange(n_volumes) * options.tr % cycle < _MOVIE_SECONDS)[:, None]
    film = watching * options.effect * random.normal(1, _PERSONAL_SPREAD)
    sensory = np.isin(network, _SENSORY)

    loadings = _NETWORK_LOADING * np.eye(_NETWORKS)[:, network]
    loadings += random.normal(0, _PERSONAL_SPREAD, loadings.shape)
    networks = random.standard_normal((n_volumes, _NETWORKS))
    change = options.effect * random.normal(0, _PERSONAL_CHANGE, loadings.shape)
    # Half in either condition, or else people would differ more in the film than at rest.
    shared = networks @ loadings + (watching - 0.5) * (networks @ change)
    neural = shared * (1 - _DECOUPLING * film * (network == _DEFAULT_MODE))
    neural += _STIMULUS_LOADING * film * sensory * random.standard_normal((n_volumes, 1))
    neural += _GLOBAL_LOADING * random.standard_normal((n_volumes, 1))
    neural += random.standard_normal(neural.shape)

    response = _haemodynamic_response(options.tr, peak=random.uniform(4.5, 5.5))
    fluctuation = _convolve(neural, response)
    percent = _BOLD_PERCENT * fluctuation / fluctuation.std()
    percent += _ACTIVATION_PERCENT * _convolve(film, response) * sensory
    percent += _NOISE_PERCENT * random.standard_normal(percent.shape)
    time = np.linspace(-1, 1, n_volumes)[:, None]
    percent += _DRIFT_PERCENT * np.hstack([time, time**2]) @ random.normal(0, 0.5, (2, n_regions))
    return (random.uniform(800, 1200, n_regions) * (1 + percent / 100)).round(6)


def _haemodynamic_response(tr: float, peak: float) -> Array:
    """The usual difference of two gamma densities, with its undershoot at 15 s; it sums to 1."""
    time = np.arange(0, 32, tr)
    rise, undershoot = (time**k * np.exp(-time) / math.gamma(k + 1) for k in (peak, 15))
    response = rise - undershoot / 6
    return response / response.sum()


def _convolve(series: Array, response: Array) -> Array:
    return np.apply_along_axis(np.convolve, 0, series, response)[: len(series)]


def _events() -> pd.DataFrame:
    durations = [_MOVIE_SECONDS, _REST_SECONDS] * _CYCLES
    onsets = np.cumsum([0, *durations[:-1]])
    return text_table(
        {
            "onset": list(map(str, onsets)),
            "duration": list(map(str, durations)),
            "trial_type": ["movie", "rest"] * _CYCLES,
        }
    )
