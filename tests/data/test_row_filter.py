"""`where`, its ranges and `recode` mean the same for a pool as for a plain dataset."""

from collections import Counter

import numpy as np
import pytest

from graphfmri.config.loading import load_dataset
from graphfmri.data.sources.listing import Context
from graphfmri.data.study.building import build_study, select
from graphfmri.errors import InputError
from tests.cases import map_study
from tests.data.builders import load_section, noise, write_study, write_tsv

N_ROWS = 24
MAPS = noise(0, N_ROWS)


def dataset_of(section):
    return load_dataset({"dataset": section})[0]


def pool_of_one(member, **options):
    """A config must name two members, so the second is taken out after loading."""
    pool = dataset_of({"source": "pooled", "datasets": {"m": member, "spare": member}, **options})
    return pool.model_copy(update={"datasets": {"m": pool.datasets["m"]}})


def study_of(dataset, executor):
    return build_study(select(dataset, Context(executor.cache)), None, executor)


def outcome(dataset, executor, table):
    """Return the samples or the refusal, without the words that only say where a row came from."""
    try:
        study = study_of(dataset, executor)
    except InputError as error:
        message = str(error).replace("The pooled datasets", str(table))
        return {"refusal": message.replace("In 'm': ", "").replace(" in 'm'", "")}
    return {
        "samples": [stored.key for stored in study.stored],
        "positions": study.positions.tolist(),
        "target": study.target.tolist(),
        "classes": study.classes,
        "left_out": study.quality["left_out"].tolist(),
        "exclusions": study.exclusions,
    }


def random_columns(random):
    """The last wave alone has the target 4, and perhaps an age that no range can take."""
    ages = [str(age) for age in random.integers(20, 60, N_ROWS)]
    ages[0] = "n/a"
    ages[-1] = str(random.choice(["40", "40", "999", "old"]))
    targets = [str(value) for value in random.integers(1, 4, N_ROWS)]
    targets[1] = "n/a"
    targets[-1] = "4"
    return {
        "y": targets,
        "wave": ["early"] * 10 + ["middle"] * 10 + ["late"] * 4,
        "age": ages,
        "mean_fd": random.uniform(0.05, 0.4, N_ROWS).round(2),
    }


def random_filter(random):
    def one_of(*choices):
        return choices[random.integers(len(choices))]

    conditions = [
        ("wave", one_of(None, "early", ["early", "middle"], ["middle", "late"])),
        ("age", one_of(None, {"min": 30}, {"max": 50})),
        ("mean_fd", one_of(None, {"max": 0.3})),
        ("y", one_of(None, None, [1, 2], ["low", 3], {"max": 2}, {"min": 15})),
    ]
    shuffled = [conditions[index] for index in random.permutation(len(conditions))]
    recode = one_of(
        {},
        {1: "low", 2: "low", 3: "high", 4: "high"},
        {1: 10, 2: 20, 3: 30, 4: 40},
        {1: 3, 3: 1},
        {2: None, 4: None},
        {5: "absent"},
    )
    return {"where": {name: wanted for name, wanted in shuffled if wanted}, "recode": recode}


@pytest.mark.parametrize("place", ["beside the members", "in the member"])
def test_a_pool_of_one_has_the_samples_and_refusals_of_its_member(tmp_path, executor, place):
    n_outcomes = Counter()
    for seed in range(60):
        random = np.random.default_rng(seed)
        member = map_study(tmp_path / str(seed), MAPS, **random_columns(random))["dataset"]
        options = random_filter(random)
        if place == "in the member":
            pool = pool_of_one(member | options)
        else:
            pool = pool_of_one(member, **options)
        alone = outcome(dataset_of(member | options), executor, member["path"])
        assert outcome(pool, executor, member["path"]) == alone, (seed, options)
        n_outcomes["refused" if "refusal" in alone else "accepted"] += 1
    assert min(n_outcomes["refused"], n_outcomes["accepted"]) >= 15


def test_a_pools_range_of_the_target_is_in_its_new_values(tmp_path, executor):
    members = {
        name: map_study(tmp_path / name, noise(seed, 6), y=[1, 2, 3] * 2)["dataset"]
        for seed, name in enumerate("ab")
    }
    options = {"recode": {1: 3, 3: 1}, "where": {"y": {"max": 2}}}
    study = load_section(executor, {"source": "pooled", "datasets": members, **options})
    assert study.table["y"].tolist() == ["2", "1"] * 4


def test_a_pool_needs_no_file_of_a_row_that_its_recode_leaves_out(tmp_path, executor):
    path = write_study(tmp_path, list(noise(0, 3)), group=list("abc"))
    (tmp_path / "scan2.npy").unlink()
    pool = pool_of_one({"source": "table", "path": path, "target": "group"}, recode={"c": None})
    assert study_of(pool, executor).quality["left_out"].tolist() == ["", "", "no value for `group`"]


@pytest.mark.parametrize(
    "options",
    [
        {"target": "group", "where": {"group": ["x", "b"], "age": {"min": 20}}},
        {"target": "trial_type", "where": {"trial_type": ["x", "b"]}},
    ],
    ids=["listed target", "target from the events"],
)
def test_a_pool_that_is_cut_by_events_is_filtered_like_its_member(tmp_path, executor, options):
    events = {"onset": [0, 12, 24], "duration": 10, "trial_type": list("abc")}
    write_tsv(tmp_path / "events.tsv", events)
    runs = [noise(seed) for seed in range(3)]
    path = write_study(tmp_path, runs, group=list("abc"), age=[30, 31, "old"])
    member = {"source": "table", "path": path, "tr": 1, "regions": 6, "events": {"lag": 0}}
    options = options | {"recode": {"a": "x", "c": "z"}}
    alone = outcome(dataset_of(member | options), executor, path)
    assert alone["classes"] == ["b", "x"]
    assert outcome(pool_of_one(member, **options), executor, path) == alone
