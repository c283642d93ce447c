"""Runs that follow Richiardi and colleagues' protocol: blocks of film between blocks of rest.

Amplitudes of neural activity are in units of a region's own fluctuation; those of the measured
signal are in percent of its mean level. A loading is the weight with which a region follows a
signal that it shares with others.

A person's numbers come from one random stream, so moving a draw changes all that follow it.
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
from graphfmri.options import Cite, Phrase, Setting, phrase

_REAL_SCANS = (
    "These scans are simulated. For real ones, run configs/movie_vs_rest.yaml, which "
    "`graphfmri init --example movie_vs_rest` also writes."
)
_N_CYCLES = 9
_MOVIE_SECONDS = 50
_REST_SECONDS = 90

_N_NETWORKS = 6
_SENSORY_NETWORKS = (0, 1)
_DEFAULT_MODE_NETWORK = 2

_NETWORK_LOADING = 0.8
_GLOBAL_LOADING = 0.4
_PERSONAL_SD = 0.25  # between people, of each loading and of the strength of the film's effect
# These three give the change in connectivity that SONG shows: see benchmarks/film_effect.py.
_STIMULUS_LOADING = 1.0
_DECOUPLING = 0.5  # the share of its loading that the default mode loses
_PERSONAL_CHANGE_SD = 0.3  # between people, of each loading's change from rest to film

_BOLD_PERCENT = 0.5
_ACTIVATION_PERCENT = 0.5
_NOISE_PERCENT = 0.2
_DRIFT_PERCENT = 1.0
_DRIFT_SD = 0.5  # of the linear and the quadratic coefficient
_MEAN_LEVELS = (800, 1200)  # the range of the regions' mean signal, in the scanner's units

# The haemodynamic response has the usual shape, as in SPM, but peaks a little apart in each person.
_PEAK_SECONDS = (4.5, 5.5)
_UNDERSHOOT_SECONDS = 15
_PEAK_TO_UNDERSHOOT = 6
_RESPONSE_SECONDS = 32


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
            return Scan(series, tr=self.tr, events=_events_table(), regions_in_columns=True)

        return Listing(
            table=text_table({"subject": subjects}),
            row_names=[f"simulated run of {subject}" for subject in subjects],
            table_name="simulated_blocks",
            description="blocks of film and rest",
            scan=scan,
            simulated=True,
            notes=(_REAL_SCANS,),
        )

    def in_words(self, listing: Listing, cite: Cite) -> Phrase:
        return phrase(
            "simulated runs",
            "simulated runs of",
            Setting("{} subjects", self.subjects),
            Setting("in {} regions", self.regions),
            Setting("at a TR of {} s", self.tr),
            f", in which {_N_CYCLES} blocks of film ({_MOVIE_SECONDS} s) alternated with rest "
            f"({_REST_SECONDS} s), with the film's effect",
            Setting("at {} times the simulator's standard size", self.effect),
        )


def simulate_run(options: SimulatedBlocksSource, random: np.random.Generator) -> Array:
    """Return (n_volumes, n_regions) one person's BOLD signal."""
    cycle_seconds = _MOVIE_SECONDS + _REST_SECONDS
    n_volumes = math.ceil(_N_CYCLES * cycle_seconds / options.tr)
    n_regions = options.regions
    network = np.arange(n_regions) * _N_NETWORKS // n_regions
    seconds_into_cycle = np.arange(n_volumes) * options.tr % cycle_seconds
    watching = (seconds_into_cycle < _MOVIE_SECONDS).astype(float)[:, None]
    film = watching * options.effect * random.normal(1, _PERSONAL_SD)

    neural = _network_activity(network, watching, options.effect, random)
    is_sensory = np.isin(network, _SENSORY_NETWORKS)
    sensory_drive = np.where(is_sensory, film, 0.0)
    default_mode_drive = np.where(network == _DEFAULT_MODE_NETWORK, film, 0.0)
    # The film loosens the default mode, and gives the sensory regions a signal in common.
    neural *= 1 - _DECOUPLING * default_mode_drive
    neural += _STIMULUS_LOADING * sensory_drive * random.standard_normal((n_volumes, 1))
    neural += _GLOBAL_LOADING * random.standard_normal((n_volumes, 1))
    neural += random.standard_normal(neural.shape)

    response = _haemodynamic_response(options.tr, peak=random.uniform(*_PEAK_SECONDS))
    fluctuation = _convolve(neural, response)
    percent = _BOLD_PERCENT * fluctuation / fluctuation.std()
    percent[:, is_sensory] += _ACTIVATION_PERCENT * _convolve(film, response)
    percent += _NOISE_PERCENT * random.standard_normal(percent.shape)
    percent += _drift(n_volumes, n_regions, random)
    mean_levels = random.uniform(*_MEAN_LEVELS, size=n_regions)
    # Rounded, so that the number of BLAS threads cannot change a sample's content.
    return (mean_levels * (1 + percent / 100)).round(6)


def _network_activity(
    network: Array, watching: Array, effect: float, random: np.random.Generator
) -> Array:
    """Return (n_volumes, n_regions) the activity that each region takes from the networks.

    `network` (n_regions,) is each region's network. `watching` (n_volumes, 1) is 1 during the
    film and 0 at rest.
    """
    loadings = _NETWORK_LOADING * np.eye(_N_NETWORKS)[:, network]
    loadings += random.normal(0, _PERSONAL_SD, loadings.shape)
    signals = random.standard_normal((len(watching), _N_NETWORKS))
    change = effect * random.normal(0, _PERSONAL_CHANGE_SD, loadings.shape)
    # Half in either condition, or else people would differ more in the film than at rest.
    return signals @ loadings + (watching - 0.5) * (signals @ change)


def _drift(n_volumes: int, n_regions: int, random: np.random.Generator) -> Array:
    """Return (n_volumes, n_regions) a linear and quadratic drift of each region, in percent."""
    time = np.linspace(-1, 1, n_volumes)[:, None]
    coefficients = random.normal(0, _DRIFT_SD, (2, n_regions))
    return _DRIFT_PERCENT * np.hstack([time, time**2]) @ coefficients


def _haemodynamic_response(tr: float, peak: float) -> Array:
    """Return (n_lags,) the response to an impulse: a difference of gamma densities, of sum 1."""
    seconds = np.arange(0, _RESPONSE_SECONDS, tr)
    rise = _gamma_density(seconds, mode=peak)
    undershoot = _gamma_density(seconds, mode=_UNDERSHOOT_SECONDS)
    response = rise - undershoot / _PEAK_TO_UNDERSHOOT
    return response / response.sum()


def _gamma_density(seconds: Array, mode: float) -> Array:
    """Return t^m e^(−t) / Γ(m + 1), the gamma density of scale 1 that peaks at t = m."""
    return seconds**mode * np.exp(-seconds) / math.gamma(mode + 1)


def _convolve(series: Array, response: Array) -> Array:
    """Return (n_volumes, n_series) each series convolved with the response, to the run's end."""
    return np.apply_along_axis(np.convolve, 0, series, response)[: len(series)]


def _events_table() -> pd.DataFrame:
    durations = [_MOVIE_SECONDS, _REST_SECONDS] * _N_CYCLES
    onsets = np.cumsum([0, *durations[:-1]])
    return text_table(
        {
            "onset": list(map(str, onsets)),
            "duration": list(map(str, durations)),
            "trial_type": ["movie", "rest"] * _N_CYCLES,
        }
    )
