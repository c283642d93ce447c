"""What a column or variable is, by its name. Each pattern is matched with a `column_key`."""

import re

from graphfmri.data.table.columns import column_key

# What may follow a noun: `subjects`, `subject_id`, `ROI.names`.
_ID_ENDING = r"s?[_.]?(ids?|names?|no|nr|num|number|code|key|list)?"

TIME = re.compile(r"(t|tr|times?|time_?points?|vol|volumes?|frames?|seconds?)(_?\(?m?s(ec)?\)?)?")
"""Accepted: `Time (s)`, `frame`. Refused: `reaction_time`."""
REGION = re.compile(rf"(region|roi|node|parcel|label|channel){_ID_ENDING}")
"""Accepted: `ROI`, `region_name`. Refused: `ROI_7`, which is one region."""
SAVED_INDEX = re.compile(r"|index|idx|row|level_\d+|unnamed:_\d+(\.\d+)?|\.\.\.\d+")
"""The row numbers of pandas and R. Accepted: no name, `Unnamed: 0`, `...1`. Refused: `row_1`."""
PERSON = re.compile(
    rf"(src_)?(subject|subj|participant|patient|person){_ID_ENDING}|(sub_?|e|p)?ids?"
)
"""Accepted: `Participant ID`, `SUB_ID`, `eid`. Refused: `sub`, which may be the subiculum."""
RECORDING = re.compile(rf"(session|ses|visit|run|scan|sample|trial|file){_ID_ENDING}")
"""Accepted: `session`, `run_no`. Refused: `trial_type`."""
_OTHER_ID = re.compile(rf"sub|(family|fam|pair){_ID_ENDING}|.*[_.]id")


def has_role(name: str, *roles: re.Pattern[str]) -> bool:
    """Return whether the whole name fits one of these patterns, whatever its case and spacing."""
    key = column_key(name)
    return any(role.fullmatch(key) for role in roles)


def holds_ids(name: str) -> bool:
    """Return whether a column of this name identifies things, so that its numbers measure nothing.

    Accepted: `subject`, `family`, `SITE_ID`. Refused: `age`, `fluid`.
    """
    return has_role(name, PERSON, RECORDING, _OTHER_ID)
