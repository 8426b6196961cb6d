"""The tables among the lists, structs and records that R, MATLAB and JSON hold."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.sheet import NoTable, Sheet, frame_sheet
from bayes_dl.errors import listing


def sheets_in(value: object, whole: Sheet, naming: Naming) -> list[Sheet]:
    sheets = []
    for name, frame in _frames(value, "", {}, naming):
        sheet = frame_sheet(frame, f"{whole.name}, {name}" if name else whole.name, naming)
        # Without ids, the third element of a list in study.json is the participant study(3).
        sheet.path, sheet.stem = whole.path, name if name[:1].isalpha() else f"{whole.stem}{name}"
        sheet.headless = sheet.header == [str(i + 1) for i in range(len(sheet.header))]
        sheets.append(sheet)
    if not sheets:
        held = listing(value, 20) if isinstance(value, Mapping) else type(value).__name__
        raise NoTable(
            f"{whole.name} holds no table that can be read ({held or 'nothing'}). It needs a data frame, a "
            "record or a matrix row for each trial, or named lists of one length for each person. From "
            "MATLAB, export any other layout with writetable."
        )
    return sheets


def _single(value: object) -> bool:
    return value is None or np.isscalar(value)


def _lone(value: object) -> bool:
    """R has no single values, only vectors of one."""
    return isinstance(value, np.ndarray) and value.shape == (1,) and _single(value[0])


def _frames(
    value: Any, name: str, outer: dict[str, Any], naming: Naming
) -> Iterator[tuple[str, pd.DataFrame]]:
    """`outer` has the single values around a table, such as an id, which become its columns."""
    frame = None
    if isinstance(value, pd.DataFrame):
        frame = value
    elif getattr(value, "ndim", 0) == 2 and value.dtype.kind in "iufU":
        rows, columns = (range(1, size + 1) for size in value.shape)
        if hasattr(value, "to_pandas"):  # R's matrices have names.
            yield name, value.to_pandas()
        elif not naming.role_of(name.rpartition(".")[2].rstrip("_0123456789")):
            # Not one called `choice` or `choice_100`, whose people could be the rows or the columns.
            yield name, pd.DataFrame(value, rows, columns)
    elif isinstance(value, Mapping):
        outer = outer | {k: v for k, v in value.items() if _single(v) or _lone(v)}
        lists = {k: v for k, v in value.items() if _is_list(v) and len(v) > 1 and all(map(_single, v))}
        if lists:
            chosen = [len(lists[k]) for k in lists if naming.choice in naming.candidates([str(k)])]
            length = Counter(chosen or map(len, lists.values())).most_common(1)[0][0]
            frame = pd.DataFrame({k: v for k, v in lists.items() if len(v) == length}, range(1, length + 1))
        for key, inner in value.items():
            if key not in lists:
                yield from _frames(inner, f"{name}.{key}".lstrip("."), outer, naming)
    elif _is_list(value):
        frame = _records(value, naming)
        for i, inner in enumerate(value if frame is None else (), 1):
            yield from _frames(inner, f"{name}({i})", outer, naming)
    if frame is not None:
        # Only an id or the like is taken from outside: a `trials` or `net` there is a count or a total.
        around = {
            str(k): np.ravel(v)[0]
            for k, v in outer.items()
            if k not in frame and naming.role_of(str(k)) not in ("trial", *naming.events)
        }
        yield name, frame.assign(**around)


def _is_list(value: Any) -> bool:
    return isinstance(value, list) or (
        isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray) and value.ndim == 1
    )


def _records(items: Any, naming: Naming) -> pd.DataFrame | None:
    """A table, if each item is a trial and not a whole run."""
    if not len(items) or not all(isinstance(item, Mapping) for item in items):
        return None
    keys = list(dict.fromkeys(key for item in items for key in item))
    found = {role: [keys[i] for i in at] for role, at in naming.candidates(list(map(str, keys))).items()}
    chooses = any(_single(item.get(key, ())) for item in items for key in found.get(naming.choice, ()))
    if not chooses and not all(_single(v) for item in items for v in item.values()):
        return None
    # MATLAB leaves [] where there is nothing.
    rows = [{k: None if _is_list(v) and not len(v) else v for k, v in item.items()} for item in items]
    # As in jsPsych's own CSV files, an outcome of null differs from none at all: it marks a missed trial.
    outcomes = [key for role in naming.events if role != naming.choice for key in found.get(role, ())]
    for row in rows if "trial_type" in keys else ():
        row.update({key: "null" for key in outcomes if key in row and row[key] is None})
    return pd.DataFrame(rows, range(1, len(rows) + 1))
