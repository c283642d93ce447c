"""Studies that are only a table, in memory. A design needs no more, so hundreds take a second."""

import numpy as np
import pandas as pd

from graphfmri.data.brain.domain import Domain
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.study import Sample, Study


def table_study(
    y, *, n_classes=2, subject=None, origin=None, motion=None, held_out=None, keep=None, **columns
):
    """Return a study of the target `y`, which is a quantity if `n_classes` is 0.

    By default each row is another person. Rows of one `origin` are windows of one series. `keep`
    lists the nuisances to leave in, and of the other columns, `site` is the site.
    """
    rows = range(len(y))
    samples = [
        Sample(
            place=f"row {row}",
            position=row,
            subject=f"p{row if subject is None else subject[row]:04}",
            columns={name: str(values[row]) for name, values in columns.items()},
            held_out=held_out is not None and bool(held_out[row]),
            origin=row if origin is None else origin[row],
            mean_fd=None if motion is None else motion[row],
        )
        for row in rows
    ]
    return Study(
        dataset=Dataset(source="simulated", nuisance={"keep": keep} if keep else "auto"),
        kind="map",
        domain=Domain([]),
        samples=samples,
        target_name="y",
        target=np.asarray(y, int if n_classes else float),
        classes=list("abcd"[:n_classes]) or None,
        class_labels={},
        exclusions=[],
        quality=pd.DataFrame(),
        input_hashes={},
        description="",
        simulated=True,
        has_ids=True,
        graph=None,
        notes=[],
        counts=[],
        left_out=[],
        runs={},
        denoising=frozenset(),
        matching="none",
        sites=["site"] if "site" in columns else [],
        common_volumes=None,
    )


def sites_with(*class_sizes):
    """Return each row's site and class, for sites with so many people of each class."""
    site = np.repeat(range(len(class_sizes)), np.sum(class_sizes, axis=1))
    y = np.concatenate([np.repeat(range(len(sizes)), sizes) for sizes in class_sizes])
    return site, y
