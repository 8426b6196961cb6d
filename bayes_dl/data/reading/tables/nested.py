"""The tables among the lists, structs and records that R, MATLAB and JSON hold."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.data.reading.naming import Naming, key
from bayes_dl.data.reading.sheet import MATRIX_ADVICE, NoTable, Sheet, frame_sheet
from bayes_dl.data.reading.tables.matrices import people_axis
from bayes_dl.errors import listing


def sheets_in(value: object, whole: Sheet, naming: Naming) -> list[Sheet]:
    """Give a sheet for each table within a value, however deep it lies."""
    sheets = []
    for name, frame in _frames(value, "", {}, naming):
        sheet = frame_sheet(frame, f"{whole.name}, {name}" if name else whole.name, naming)
        sheet.path = whole.path
        # Without ids, the third element of a list in study.json is the participant study(3).
        sheet.stem = name if name[:1].isalpha() else f"{whole.stem}{name}"
        sheet.headless = sheet.header == [str(i + 1) for i in range(len(sheet.header))]
        sheets.append(sheet)
    has_bare_choices = isinstance(value, Mapping) and any(
        getattr(inner, "ndim", 0) == 2 and naming.event_of(str(name)) == naming.choice
        for name, inner in value.items()
    )
    if not sheets or (has_bare_choices and not naming.given and all(sheet.headless for sheet in sheets)):
        held = listing(value, 20) if isinstance(value, Mapping) else type(value).__name__
        raise NoTable(
            f"{whole.name} holds no table that can be read ({held or 'nothing'}). It needs a data frame, a "
            f"record or a matrix row for each trial, or named lists of one length for each person. "
            f"{MATRIX_ADVICE} From MATLAB, export any other layout with writetable."
        )
    return sheets


def _is_single(value: object) -> bool:
    return value is None or np.isscalar(value)


def _is_vector_of_one(value: object) -> bool:
    """R has no single values, only vectors of one."""
    return isinstance(value, np.ndarray) and value.shape == (1,) and _is_single(value[0])


def _is_list(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray)
    return isinstance(value, list) or (is_array and value.ndim == 1)


def _frames(
    value: Any, name: str, outer: dict[str, Any], naming: Naming
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each table with its name. `outer` has the single values around it, which become its columns."""
    frame = None
    if isinstance(value, pd.DataFrame):
        frame = value
    elif getattr(value, "ndim", 0) == 2 and value.dtype.kind in "iufU":
        yield from _matrix(value, name, naming)
    elif isinstance(value, Mapping):
        outer = outer | {k: v for k, v in value.items() if _is_single(v) or _is_vector_of_one(v)}
        lists = {k: v for k, v in value.items() if _is_list(v) and len(v) > 1 and all(map(_is_single, v))}
        frame = _side_by_side(lists, naming)
        for field, inner in value.items():
            if field not in lists:
                yield from _frames(inner, f"{name}.{field}".lstrip("."), outer, naming)
    elif _is_list(value):
        frame = _records(value, naming)
        if frame is None:
            for i, inner in enumerate(value, 1):
                yield from _frames(inner, f"{name}({i})", outer, naming)
    if frame is not None:
        # Only an id or the like is taken from outside: a `trials` or `net` there is a count or a total.
        around = {
            str(field): np.ravel(single)[0]
            for field, single in outer.items()
            if field not in frame and naming.role_of(str(field)) not in ("trial", *naming.events)
        }
        yield name, frame.assign(**around)


def _matrix(value: Any, name: str, naming: Naming) -> Iterator[tuple[str, pd.DataFrame]]:
    if hasattr(value, "to_pandas"):  # R's matrices have names.
        yield name, value.to_pandas()
        return
    # In one that is called `choice` or `choice_100`, people could be the rows or the columns.
    is_of_one_role = naming.role_of(name.rpartition(".")[2].rstrip("_0123456789"))
    if people_axis(naming) or not is_of_one_role:
        rows, columns = value.shape
        yield name, pd.DataFrame(value, range(1, rows + 1), range(1, columns + 1))


def _names_choices(field: object, naming: Naming) -> bool:
    return naming.choice in naming.candidates([str(field)]) or key(str(field)) in naming.mentioned


def _side_by_side(lists: Mapping[Any, Any], naming: Naming) -> pd.DataFrame | None:
    """Make a table of the lists that are as long as the choices, or else of the commonest length."""
    if not lists:
        return None
    lengths = [len(values) for field, values in lists.items() if _names_choices(field, naming)]
    length = Counter(lengths or map(len, lists.values())).most_common(1)[0][0]
    columns = {field: values for field, values in lists.items() if len(values) == length}
    return pd.DataFrame(columns, range(1, length + 1))


def _records(items: Any, naming: Naming) -> pd.DataFrame | None:
    """Make a table of a list, if each item is a trial and not a whole run."""
    if not len(items) or not all(isinstance(item, Mapping) for item in items):
        return None
    fields = list(dict.fromkeys(field for item in items for field in item))
    found = {role: [fields[i] for i in at] for role, at in naming.candidates(list(map(str, fields))).items()}
    is_jspsych = "trial_type" in fields
    choices = found.get(naming.choice, ())
    has_choices = any(_is_single(item.get(field, ())) for item in items for field in choices)
    is_flat = all(_is_single(value) for item in items for value in item.values())
    if not (has_choices or is_flat or (is_jspsych and naming.mentioned)):
        return None
    # MATLAB leaves [] where there is nothing.
    rows = [{k: None if _is_list(v) and not len(v) else v for k, v in item.items()} for item in items]
    if is_jspsych:
        # As in jsPsych's own CSV files, a value of null differs from none at all: it marks a missed trial.
        events = [field for role in naming.events for field in found.get(role, ())]
        for row in rows:
            row.update({field: "null" for field in events if field in row and row[field] is None})
    return pd.DataFrame(rows, range(1, len(rows) + 1))
