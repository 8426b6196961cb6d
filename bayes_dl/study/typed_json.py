"""Tables and records as JSON that keeps their types. Unlike a pickle, it builds only listed types."""

import dataclasses
from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

PLAIN = (str, int, float, bool, type(None))


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


class TypedJson:
    """Anything but a plain value becomes [its type, *its parts].

    Args:
        records: The dataclasses, named tuples and enumerations that may occur.
    """

    def __init__(self, *records: type) -> None:
        self._records = {_name(kind): kind for kind in records}

    def packed(self, value: Any) -> Any:
        """Return what `json` can write. A type that could not be built again is a TypeError."""
        if type(value) in PLAIN:
            return value
        if isinstance(value, np.generic):
            return self.packed(value.item())
        kind, parts = self._taken_apart(value)
        return [kind, *map(self.packed, parts)]

    def _taken_apart(self, value: Any) -> tuple[str, Any]:
        name = _name(type(value))
        if name in self._records:
            if isinstance(value, Enum):
                return name, [value.value]
            names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
            return name, [{field: getattr(value, field) for field in names}]
        if type(value) in (list, tuple):
            return type(value).__name__, value
        if isinstance(value, Mapping):
            return "dict", value.items()
        if isinstance(value, pd.DataFrame):
            return "table", [(name, column.array) for name, column in value.items()]
        if isinstance(value, pd.Series):
            return "series", [value.array, value.name, value.index.array, value.index.name]
        if isinstance(value, np.ndarray):
            return "array", [str(value.dtype), value.shape, *value.ravel().tolist()]
        if isinstance(value, pd.api.extensions.ExtensionArray) and value.dtype != "category":
            return "column", [str(value.dtype), *(None if cell is pd.NA else cell for cell in value.tolist())]
        raise TypeError(f"{name} cannot be stored")

    def unpacked(self, stored: Any) -> Any:
        """Undo `packed`. The rows of a table are numbered anew."""
        if type(stored) is not list:
            return stored
        parts = [self.unpacked(part) for part in stored[1:]]
        match stored[0], *parts:
            case "list", *_:
                return parts
            case "tuple", *_:
                return tuple(parts)
            case "dict", *_:
                return dict(parts)
            case "table", *_:
                return pd.DataFrame(dict(parts))
            case "series", values, name, labels, index_name:
                return values.set_axis(pd.Index(labels, name=index_name)).rename(name)
            case "array", dtype, shape, *cells:
                return np.array(cells, dtype).reshape(shape)
            case "column", dtype, *cells:
                return pd.Series(cells, dtype=dtype)
            case name, dict(fields):
                return self._records[name](**fields)
        return self._records[stored[0]](*parts)
