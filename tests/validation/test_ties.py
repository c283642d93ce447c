"""The search for nuisances that are tied to the target, on studies that are only a table."""

import numpy as np
import pytest
from scipy import stats

from graphfmri import InputError
from graphfmri.validation.design.ties import TieFinder
from tests.validation.table_studies import sites_with, table_study


def ties_of(y, **columns):
    """Return each tie's share of the target's variance, by the nuisance's name."""
    return {tie.nuisance.name: tie.share for tie in TieFinder(table_study(y, **columns)).ties()}


def noise(seed, size):
    return np.random.default_rng(seed).normal(size=size)


def test_a_site_is_tied_as_an_analysis_of_variance_says_and_its_share_is_the_adjusted_r2():
    site = np.arange(45) % 3
    verdicts = []
    for seed in range(60):
        y = noise(seed, 45) + 0.35 * site
        f_statistic, p_value = stats.f_oneway(*(y[site == code] for code in range(3)))
        adjusted_r2 = 1 - 44 / (42 + 2 * f_statistic)
        is_tied = p_value < 0.05 or (p_value < 0.1 and adjusted_r2 >= 0.09)
        expected = {"site": pytest.approx(adjusted_r2)} if is_tied else {}
        assert ties_of(y, n_classes=0, site=site) == expected
        verdicts.append(is_tied)
    assert 0.2 < np.mean(verdicts) < 0.8


def test_a_small_study_needs_less_evidence_for_a_sizeable_tie():
    def with_correlation(r, n_people):
        draws = noise(0, (n_people, 2))
        motion, rest = np.linalg.qr(draws - draws.mean(axis=0))[0].T
        y = r * motion + np.sqrt(1 - r**2) * rest
        assert 0.05 < stats.pearsonr(motion, y).pvalue < 0.1
        return ties_of(y, n_classes=0, motion=1 + motion)

    assert list(with_correlation(0.42, n_people=20)) == ["motion"]
    assert not with_correlation(0.13, n_people=200)


@pytest.mark.parametrize("n_classes", [2, 3, 0])
def test_a_planted_tie_to_motion_is_found(n_classes):
    for seed in range(10):
        y = np.arange(90) % n_classes if n_classes else noise(seed, 90)
        # Of three classes only the middle one moves, which no line through their codes would show.
        moves = y == 1 if n_classes else y
        motion = 1 + 0.1 * (1.2 * moves + noise(seed + 50, 90))
        assert list(ties_of(y, n_classes=n_classes, motion=motion)) == ["motion"]


def test_a_tie_that_bends_is_found():
    motion = np.linspace(0.1, 0.5, 80)
    y = 10 * np.abs(motion - 0.3) + 0.5 * noise(0, 80)
    assert stats.pearsonr(motion, y).pvalue > 0.2
    assert list(ties_of(y, n_classes=0, motion=motion)) == ["motion"]


def test_a_tie_within_people_is_found_behind_their_differences():
    subject, y = np.divmod(np.arange(60), 2)
    motion = 9 + 2 * noise(0, 30)[subject] + 0.1 * (y + 0.7 * noise(1, 60))
    assert stats.pearsonr(motion, y).pvalue > 0.5
    assert list(ties_of(y, subject=subject, motion=motion)) == ["motion"]


def test_a_tie_that_hides_behind_untied_sites_is_found_and_brings_the_sites_with_it():
    site, y = sites_with(*[(10, 10)] * 4)
    motion = 1 + site + 0.01 * (y + 0.7 * noise(0, 80))
    assert not ties_of(y, site=site)
    assert not ties_of(y, motion=motion)
    assert list(ties_of(y, site=site, motion=motion)) == ["site", "motion"]


def test_motion_that_only_follows_a_tied_site_is_seldom_a_tie_of_its_own():
    site, y = sites_with((32, 8), (8, 32))
    motions = [1 + 0.1 * (3 * site + noise(seed, 80)) for seed in range(30)]
    assert all("motion" in ties_of(y, motion=motion) for motion in motions)
    assert sum("motion" in ties_of(y, site=site, motion=motion) for motion in motions) <= 6


@pytest.mark.parametrize(
    ("n_classes", "rows_each", "are_windows"),
    [(2, 1, False), (3, 1, False), (0, 1, False), (2, 5, False), (0, 5, True)],
    ids=["two classes", "three classes", "a quantity", "several scans each", "windows"],
)
def test_without_a_tie_few_are_found(n_classes, rows_each, are_windows):
    """Tests of rows would find one in over a third of the studies with several rows a person."""
    subject = np.repeat(range(48), rows_each)
    origin = subject if are_windows else None
    found = []
    for seed in range(80):
        random = np.random.default_rng(seed)
        y = random.permutation(48) % n_classes if n_classes else random.normal(size=48)
        columns = {"site": subject % 4, "motion": random.lognormal(-2, 0.4, 48)[subject]}
        found += ties_of(y[subject], n_classes=n_classes, subject=subject, origin=origin, **columns)
    # The site gets one test at 5%, and motion up to four that overlap.
    assert found.count("site") <= 12
    assert found.count("motion") <= 16


def test_the_windows_of_a_series_count_as_one_row():
    subject, y = np.divmod(np.arange(24), 2)
    window_of = np.repeat(range(24), 10)
    for seed in range(15):
        motion = 1 + 0.1 * (0.5 * y + noise(seed, 24))
        of_windows = ties_of(
            y[window_of], subject=subject[window_of], origin=window_of, motion=motion[window_of]
        )
        assert list(of_windows) == list(ties_of(y, subject=subject, motion=motion))


def test_the_hold_out_neither_makes_a_tie_nor_hides_one():
    site, y = sites_with((10, 10), (10, 10), (40, 0), (0, 40))
    assert "site" in ties_of(y, site=site)
    assert not ties_of(y, site=site, held_out=site >= 2)

    site, y = sites_with((16, 4), (4, 16), (4, 16), (16, 4))
    assert not ties_of(y, site=site % 2)
    assert "site" in ties_of(y, site=site % 2, held_out=site >= 2)


def test_sites_that_determine_the_class_are_refused_unless_they_are_kept():
    site, y = sites_with((32, 8), (8, 32))
    assert ties_of(y, site=site) == {"site": pytest.approx(1 - (1 - 0.6**2) * 79 / 78)}
    site, y = sites_with((39, 1), (2, 38))
    with pytest.raises(InputError, match=r"site predicts the target by itself \(85%"):
        ties_of(y, site=site)
    assert ties_of(y, site=site, keep=["site"]) == {"site": pytest.approx(0.85, abs=0.01)}


def test_a_site_that_holds_one_of_three_classes_is_refused():
    site, y = sites_with((20, 20, 0), (0, 0, 20))
    with pytest.raises(InputError, match="site predicts the target by itself"):
        ties_of(y, n_classes=3, site=site)


def test_motion_that_parts_the_classes_is_refused_even_if_no_line_fits():
    motion = np.geomspace(0.05, 5, 30)
    y = motion > 0.2
    assert np.corrcoef(motion, y)[0, 1] ** 2 < 0.3
    with pytest.raises(InputError, match=r"motion predicts the target by itself \(100%"):
        ties_of(y, motion=motion)


def test_nuisances_that_determine_the_target_only_together_are_refused():
    site = np.arange(80) % 2
    motion = 1 + 0.1 * noise(0, 80)
    y = 2 * site + 10 * motion + 0.1 * noise(1, 80)
    with pytest.raises(InputError, match=r"site with motion predicts.*keep: \[site, motion\]"):
        ties_of(y, n_classes=0, site=site, motion=motion)
    kept = ties_of(y, n_classes=0, site=site, motion=motion, keep=["motion"])
    assert list(kept) == ["site", "motion"]
