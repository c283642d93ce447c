"""Goes from a draft to a prediction on formats whose libraries the examples never import."""

from pathlib import Path

import h5py
import nibabel
import numpy as np
import pandas as pd

import graphfmri
from graphfmri.commands.init.starting import write_config

random, folder = np.random.default_rng(0), Path("study")
folder.mkdir()
labels = np.arange(1, 9, dtype="i2").reshape(2, 2, 2)
nibabel.Nifti1Image(labels, np.eye(4)).to_filename(folder / "atlas.nii.gz")
for person in range(12):
    values = random.normal(size=(2, 2, 2)) + 9 * (person % 2)
    nibabel.Nifti1Image(values, np.eye(4)).to_filename(folder / f"sub-{person}.nii.gz")
pd.DataFrame({"id": range(12), "group": ["a", "b"] * 6}).to_excel(folder / "people.xlsx")
with h5py.File("new.mat", "w", userblock_size=512) as file:
    file["map"] = np.full((1, 8), 9.0)
with Path("new.mat").open("r+b") as file:
    file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")

config = write_config(folder, None, None)
assert (graphfmri.run(config, jobs=1, write=False).scores.value == 1).all()
model = graphfmri.fit(config, jobs=1)
assert graphfmri.predict(model, "new.mat", jobs=1).y_pred.tolist() == ["b"]
