"""`graphfmri predict`, from a saved model and a dataset to its result folder."""

from pathlib import Path

import pandas as pd

from graphfmri.commands.output import tell, tell_if_moved
from graphfmri.commands.saved.model_file import SavedModel, to_bytes
from graphfmri.commands.saved.predicting import Prediction, predict_study
from graphfmri.commands.saved.prediction_tables import prediction_brief, prediction_tables
from graphfmri.commands.saved.scoring import baselines_of, outcome_of, score_prediction
from graphfmri.data.sources.dataset import Dataset
from graphfmri.report.frames import decision_columns, part_frames, score_frame
from graphfmri.report.result_folder import publish
from graphfmri.report.results import provenance
from graphfmri.report.tables.table_formats import as_text, as_wrapped_text
from graphfmri.report.writing import digest, result_files
from graphfmri.runtime.executor import Executor


def predict_dataset(
    saved: SavedModel, dataset: Dataset, executor: Executor, folder: Path | None, *, seed: int
) -> pd.DataFrame:
    """Return a row of predictions for each sample, and write them if there is a folder.

    Where the dataset has the target, `attrs["table"]` holds the scores as text, and
    `attrs["brief"]` what the command prints of them.
    """
    prediction = predict_study(saved, dataset, executor, seed)
    study = prediction.study
    scoring = score_prediction(saved, prediction, executor)
    tell(*study.notes, *scoring.notes)

    predictions = _prediction_frame(saved, prediction)
    frames = {"predictions": predictions, "quality": study.quality}
    tables = None
    if scoring.entry:
        frames["scores"] = score_frame([scoring.entry], {})
        frames["controls"] = score_frame(scoring.controls, {})
        frames |= part_frames([scoring.entry], {}, saved.training.classes)
        tables = prediction_tables(saved.training, study, scoring.entry, scoring)
        predictions.attrs["table"] = as_text(tables)
        predictions.attrs["brief"] = as_wrapped_text(prediction_brief(tables, scoring))
    if folder:
        identity = digest(to_bytes(saved) + dataset.model_dump_json().encode())
        record = provenance("predict", executor, config_hash=identity, inputs=study.input_hashes)
        tell_if_moved(publish(folder, result_files(frames, tables), record, study.input_hashes))
        tell(f"Wrote {folder / 'predictions.csv'}")
    return predictions


def _prediction_frame(saved: SavedModel, prediction: Prediction) -> pd.DataFrame:
    study = prediction.study
    frame = pd.DataFrame(
        {
            "variant": saved.training.variant,
            "sample": study.positions,
            "subject": study.subjects,
            "y_true": study.table[study.target_name].to_numpy() if study.target_name else None,
            **decision_columns([outcome_of(saved, prediction)], saved.training.classes),
        }
    )
    baselines = baselines_of(saved, prediction)
    if baselines is not None:
        frame["baseline"] = baselines
    return frame
