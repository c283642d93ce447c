"""The commented config that `graphfmri init PATH` writes."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

from graphfmri.commands.init.discovery import discover
from graphfmri.commands.init.folder_contents import id_column, label_image, surface_atlases
from graphfmri.commands.init.guessed_options import Discovery, Question
from graphfmri.commands.init.likely_targets import is_named_like_a_target, possible_targets
from graphfmri.commands.init.survey import Survey, survey_dataset
from graphfmri.commands.init.unused_files import unused_files
from graphfmri.config.document import QUESTION
from graphfmri.data.formats.nifti import Image
from graphfmri.data.formats.surface_files import SurfaceScan
from graphfmri.data.sources.bids_names import entities
from graphfmri.data.sources.registry import SOURCES
from graphfmri.data.study.samples.targets import opposite_of_controls
from graphfmri.data.study.scans.layout import MATRICES
from graphfmri.data.table.columns import as_labels, id_key, optional_column
from graphfmri.errors import list_with_count, list_with_dots

# How much a comment lists, so that it stays one line.
_MOST_NAMES = 15
_MOST_CLASSES = 4
_MOST_ATLASES = 3
_MOST_FILES = 2

_WHERE_CONFOUNDS_GO = {"table": "in a column `confounds`", "files": "as `confounds_files`"}
"""By the source."""


def draft_config(path: Path, config_folder: Path) -> str:
    """Return YAML for the file or folder at `path`, with paths relative to `config_folder`."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (resolving links would rename the data)
    discovery = discover(path)
    draft = _Draft(path, config_folder, discovery=discovery, survey=_survey_of(discovery))
    return "\n".join(draft.lines()) + "\n"


def _survey_of(discovery: Discovery) -> Survey:
    """Return the survey under the likeliest answers. Without a table there is nothing to open."""
    options = discovery.likeliest_options()
    lacks_table = "path" in options and options["path"] is None
    if lacks_table:
        return Survey(kind="map" if "maps" in options else "series")
    return survey_dataset(SOURCES[options["source"]].model_validate(options))


@dataclass(frozen=True)
class _Draft:
    """Writes the config's lines. Each method returns those of one section or key."""

    data_path: Path
    config_folder: Path
    discovery: Discovery
    survey: Survey

    def lines(self) -> list[str]:
        name = self.data_path.name if self.data_path.is_dir() else self.data_path.stem
        return [
            "# Drafted from your files. Read it, and answer any questions. Then run",
            "# `graphfmri check` and `graphfmri run` on it.",
            self._line("name", name),
            "",
            "dataset:",
            *(f"  {line}" for line in self._dataset()),
            "",
            *self._parcellation(),
            *self._methods(),
            "",
            self._cross_validation(),
        ]

    @cached_property
    def _targets(self) -> list[str]:
        """The columns that could be predicted, the likeliest first."""
        return possible_targets(self.survey.table, self.survey.subject)

    @property
    def _has_events(self) -> bool:
        return self.survey.kind == "series" and self.survey.n_conditions > 0

    @property
    def _predicts_events(self) -> bool:
        """Whether to cut the runs by their events, and predict the conditions.

        Beside a column `age` that is done if the TR is known. Beside `diagnosis` it is not.
        """
        if not self._has_events or any(map(is_named_like_a_target, self._targets)):
            return False
        return self.survey.knows_tr or not self._targets

    def _dataset(self) -> list[str]:
        survey = self.survey
        options = self.discovery.options
        lines = [_comment(remark) for remark in self.discovery.remarks]
        lines += self._unused_files()
        if survey.problems:
            lines.append(_comment(f"To be mended: {survey.problems[0]}"))
        lines += [self._line(key, value) for key, value in options.items()]
        if survey.subject is None and len(survey.table) > 0:
            lines.append(self._subject())
        lines += self._variable()
        lines += self._events()
        lines += self._target()
        if survey.kind in MATRICES and "kind" not in options:
            advice = "Check it: matrix, or fisher_z for z-transformed correlations."
            lines.append(f"kind: {survey.kind}  # {advice}")
        if survey.kind == "series":
            lines += self._series_options()
        return lines

    def _subject(self) -> str:
        """Return the line for a table whose column of people has none of the usual names."""
        table = self.survey.table
        column = id_column(table)
        if column:
            return self._line("subject", column)
        # `row` and `column` number the samples of a file that holds a whole study.
        if "row" not in table:
            text = f"The column that names the person; add one if need be: {_listed(table)}."
        elif "column" in table or "variable" in self.discovery.options:
            text = "Which counts people: row, column, or [variable, row] if each array has its own."
        else:
            return "subject: row  # Check it: this takes each sample for another person."
        return self._line("subject", Question(text))

    def _variable(self) -> list[str]:
        """Return the question of which map to take, where each sample's image has several."""
        image = self.survey.image
        maps_are_samples = "index" in self.survey.table or "maps" in self.discovery.options
        if not image or len(image.layers) < 2 or maps_are_samples:
            return []
        part = "map" if isinstance(image, SurfaceScan) else "part of the fifth dimension"
        text = f"Which {part} of each image to take: {', '.join(image.layers[:_MOST_NAMES])}."
        return [self._line("variable", Question(text))]

    def _events(self) -> list[str]:
        """Return the key `events`, commented out where a column is the likelier target."""
        if not self._has_events:
            return []
        # A single condition can only be told from the time between its events.
        gaps = ", gaps: rest" if self.survey.n_conditions == 1 else ""
        line = f"events: {{lag: 5{gaps}}}"
        return [
            "# Predict the events' conditions; lag is the haemodynamic delay in seconds.",
            line if self._predicts_events else f"# {line}",
        ]

    def _target(self) -> list[str]:
        """Return the only or the obviously named target, or else a question; and the others."""
        targets = self._targets
        if self._predicts_events:
            return _other_columns(targets)
        if not targets:
            text = "What to predict. Add a column to the table, or give a table as `phenotypes`."
            return [self._line("target", Question(text))]
        target, *others = targets
        if others and not is_named_like_a_target(target):
            question = Question(f"The column to predict: {_listed(targets)}.")
            return [self._line("target", question), *self._possible_positives()]
        _, values = as_labels(self.survey.table[target])
        span = ", ".join(values) if len(values) <= _MOST_CLASSES else f"{values[0]} to {values[-1]}"
        guess = _comment(f"A guess at what to predict: {span}.")
        return [
            f"{self._line('target', target)}  {guess}",
            *self._positive(values),
            *_other_columns(others),
        ]

    def _positive(self, classes: list[str]) -> list[str]:
        """Return the key `positive` for two classes: set against any controls, or commented out."""
        if len(classes) != 2:
            return []
        meaning = "The class to detect, for sensitivity"
        positive = opposite_of_controls(classes)
        if positive is None:
            return [f"# {self._line('positive', classes[1])}  # {meaning}: the patients, if any."]
        (controls,) = set(classes) - {positive}
        reason = _comment(f"{meaning}, since {controls} looks like the controls.")
        return [f"{self._line('positive', positive)}  {reason}"]

    def _possible_positives(self) -> list[str]:
        """Return `positive`, commented out, for each possible target that has a control group."""
        lines = []
        for target in self._targets:
            _, classes = as_labels(self.survey.table[target])
            positive = opposite_of_controls(classes)
            if positive:
                condition = _comment(f"For the target {target}: the class to detect.")
                lines.append(f"# {self._line('positive', positive)}  {condition}")
        return lines

    def _unused_files(self) -> list[str]:
        """Return comments on the motion files and masks that are not read, and how to use them."""
        if self.survey.problems and not self.survey.scans:  # what they would take is unknown
            return []
        unused = unused_files(self.data_path, self.survey.scans)
        lines = []
        if unused.motion:
            lines.append(_comment(f"Motion files seen and not used: {self._named(unused.motion)}."))
            where = _WHERE_CONFOUNDS_GO.get(self.discovery.options["source"])
            if where and self.survey.kind == "series":
                lines.append(f"# To regress them out of the series, name them {where}.")
            lines.append(
                "# To have motion tested as a confound, give each scan's `mean_fd` in a table."
            )
        if unused.masks:
            lines.append(_comment(f"Masks seen and not used: {self._named(unused.masks)}."))
            if isinstance(self.survey.image, Image):
                lines.append(
                    "# To average only the voxels inside one, name it as `parcellation.mask`."
                )
        return lines

    def _named(self, paths: list[Path]) -> str:
        return list_with_count([_relative(path, self.config_folder) for path in paths], _MOST_FILES)

    def _series_options(self) -> list[str]:
        survey = self.survey
        lines = []
        if survey.n_regions:
            lines.append(
                f"regions: {survey.n_regions}  # So that regions are not taken for volumes."
            )
        elif survey.series_shape:
            n_rows, n_columns = survey.series_shape
            text = (
                f"{n_rows} or {n_columns}? The series are {n_rows} x {n_columns}, and do not say "
                "which is time."
            )
            lines.append(self._line("regions", Question(text)))
        if not survey.knows_tr and self._predicts_events:
            lines.append(self._line("tr", Question("Seconds between volumes, for the events.")))
        elif not survey.knows_tr:
            lines.append("# tr: 2.0  # Seconds between volumes, which frequency bands need.")
        if any(scan.confounds for scan in survey.scans):
            lines.append("# denoise: scrubbing  # Also censor motion. The default is simple.")
        lines.append("# length: shortest  # Cut all scans to the shortest one in the study.")
        return lines

    def _parcellation(self) -> list[str]:
        """Return the atlas for images: one that lies with the data, or else BASC in MNI space."""
        image = self.survey.image
        if not image:
            return []
        data_folder = self.data_path if self.data_path.is_dir() else self.data_path.parent
        if isinstance(image, SurfaceScan):
            return [self._line("parcellation", self._surface_atlas(image, data_folder))]
        labels = label_image(data_folder)
        space = entities(image.path).get("space", "MNI152")
        atlas: object
        if labels:
            atlas = {"atlas": labels}
        elif space.startswith("MNI152") or space == "MNI":
            atlas = {"atlas": "basc", "resolution": 122}
        else:
            question = Question(f"The path of a label image in the images' space, {space}.")
            return [self._line("parcellation", question)]
        return [
            "# The atlas is a guess. In MNI space you can name aal, basc, schaefer or",
            "# harvard_oxford, which are downloaded. Your own is {atlas: IMAGE, names: LIST}.",
            self._line("parcellation", atlas),
        ]

    def _surface_atlas(self, scan: SurfaceScan, data_folder: Path) -> object:
        """Return the value of `parcellation`: the only atlas with the data, or else a question."""
        atlases = surface_atlases(data_folder)
        if len(atlases) == 1:
            return {"atlas": atlases[0]}
        if atlases:
            choices = " or ".join(self._yaml({"atlas": atlas}) for atlas in atlases[:_MOST_ATLASES])
        else:
            choices = (
                "FILE.dlabel.nii, or {atlas: {left: FILE, right: FILE}} of .label.gii or .annot"
            )
        n_vertices = max(scan.points.meshes.values(), default=0)
        return Question(f"An atlas on the scans' mesh of {n_vertices:,} vertices: {choices}")

    def _methods(self) -> list[str]:
        if self.survey.kind == "map":
            return [
                "features: regions",
                "model: ridge",
                "# To compare with graph wavelets, give resting scans of the same regions and use:",
                "# graph: {method: correlation, data: {source: table, path: rest/samples.tsv}}",
                "# features: [regions, sgwt]",
            ]
        if self.survey.kind != "series":
            return ["graph: dataset", "features: direct", "model: ridge"]
        features = ["logarithm", "direct"]
        if self._predicts_events:  # conditions of one run may differ in their mean activity too
            features.append("regions")
        return [
            "graph: correlation",
            f"features: [{', '.join(features)}]",
            "model: ridge",
            "baseline: {features: direct}",
        ]

    def _cross_validation(self) -> str:
        """Return folds of people, or of runs where there is only one person."""
        table = self.survey.table
        subject = self.survey.subject
        if subject is None or len(set(map(id_key, table[subject]))) > 1:
            return "cv: kfold  # A person is never on both sides of a split."
        group = self._yaml(optional_column(table, "run", "session") or "run")
        return (
            f"cv: {{method: leave_one_group_out, group: {group}, within_subject: true}}"
            "  # One person only."
        )

    def _line(self, key: str, value: object) -> str:
        if isinstance(value, Question):
            return f"{key}: {QUESTION}  {_comment(value.text)}"
        return f"{key}: {self._yaml(value)}"

    def _yaml(self, value: object) -> str:
        """Return a value on one line, in quotes wherever YAML might read it as something else.

        `rest` and `data/a.tsv` are written as they are. `yes`, `01` and `{subject}.npy` are quoted.
        """
        if isinstance(value, dict):
            entries = ", ".join(f"{key}: {self._yaml(entry)}" for key, entry in value.items())
            return f"{{{entries}}}"
        if isinstance(value, Path):
            value = _relative(value, self.config_folder)
        if not isinstance(value, str):
            return json.dumps(value)
        is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", value) and yaml.safe_load(value) == value
        return value if is_plain else json.dumps(value, ensure_ascii=False)


def _other_columns(names: list[str]) -> list[str]:
    return [_comment(f"Other columns: {_listed(names)}")] if names else []


def _listed(names: Iterable[str]) -> str:
    return list_with_dots(list(names), _MOST_NAMES)


def _comment(text: str) -> str:
    """Return the text as a comment on one line, whatever line breaks it has."""
    return f"# {' '.join(text.split())}"


def _relative(path: Path, folder: Path) -> str:
    """Return the path from the folder, or the whole path if it is on another drive of Windows."""
    if path.drive != folder.absolute().drive:
        return path.as_posix()
    return Path(os.path.relpath(path, folder)).as_posix()
