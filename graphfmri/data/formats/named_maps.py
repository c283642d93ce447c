"""Choosing one of the maps that a file holds."""

from pathlib import Path

from graphfmri.errors import InputError, counted

_NAMES_SHOWN = 12


def chosen_map(path: Path, names: list[str], variable: str | None) -> int | None:
    """Return the position of the map that `variable` gives by name or by number from 1.

    `names` has an empty text for a map without a name. None means that the file's only map is
    taken without a choice.
    """
    if variable is not None:
        numbers = [str(position + 1) for position in range(len(names))]
        for spellings in (names, numbers):  # names first, since a map may be named `2`
            if spellings.count(variable) == 1:
                return spellings.index(variable)
    if len(names) == 1 and (variable is None or not names[0]):
        return None
    fault = "" if variable is None else f", and '{variable}' names no single one"
    raise InputError(
        f"{path} holds {counted(len(names), 'map')}{fault}. Say which to take as "
        f"`dataset.variable`, by its number from 1 or its name ({', '.join(names[:_NAMES_SHOWN])})"
        ". If each is a sample, give the file as `dataset.maps`."
    )
