"""What a column or variable is, by its name. Each pattern is matched with a `column_key`."""

import re

from graphfmri.data.table.columns import column_key

_NUMBERED = r"s?[_.]?(ids?|names?|no|nr|num|number|code|key|list)?"

TIME = re.compile(r"(t|tr|times?|time_?points?|vol|volumes?|frames?|seconds?)(_?\(?m?s(ec)?\)?)?")
REGION = re.compile(rf"(region|roi|node|parcel|label|channel){_NUMBERED}")
SAVED_INDEX = re.compile(r"|index|idx|row|level_\d+|unnamed:_\d+(\.\d+)?|\.\.\.\d+")
PERSON = re.compile(
    rf"(src_)?(subject|subj|participant|patient|person){_NUMBERED}|(sub_?|e|p)?ids?"
)
RECORDING = re.compile(rf"(session|ses|visit|run|scan|sample|trial|file){_NUMBERED}")
_OTHER_ID = re.compile(rf"sub|(family|fam|pair){_NUMBERED}|.*[_.]id")


def has_role(name: str, *roles: re.Pattern[str]) -> bool:
    return any(role.fullmatch(column_key(name)) for role in roles)


def holds_ids(name: str) -> bool:
    return has_role(name, PERSON, RECORDING, _OTHER_ID)
