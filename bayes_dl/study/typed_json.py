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
    """Anything but a plain value becomes a list: the name of its type, and then its parts.

    Args:
        records: The dataclasses, named tuples and enumerations that may occur.
    """

    def __init__(self, *records: type) -> None:
        self._records = {_name(kind): kind for kind in records}

    def packed(self, value: Any) -> Any:
        """Return what `json` can write. A type that could not be built again is a TypeError."""
        name = _name(type(value))
        if type(value) in PLAIN:
            return value
        if isinstance(value, np.generic):
            return self.packed(value.item())
        if isinstance(value, np.ndarray):
            return ["array", str(value.dtype), value.tolist()]
        if isinstance(value, pd.Series):
            return ["series", self._column(value), value.name, self._column(value.index), value.index.name]
        if isinstance(value, pd.DataFrame):
            return ["table", [[heading, self._column(column)] for heading, column in value.items()]]
        if isinstance(value, Mapping):
            return ["dict", [self.packed(item) for item in value.items()]]
        if type(value) in (list, tuple):
            return [type(value).__name__, [self.packed(item) for item in value]]
        if name not in self._records:
            raise TypeError(f"{name} cannot be stored")
        if isinstance(value, Enum):
            return [name, value.value]
        fields = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
        return [name, {field: self.packed(getattr(value, field)) for field in fields}]

    def _column(self, column: pd.Series | pd.Index) -> list[Any]:
        if column.dtype == object:
            return ["mixed column", [self.packed(cell) for cell in column]]
        if column.dtype == "category":
            raise TypeError("the order of categories cannot be stored")
        return ["column", str(column.dtype), column.astype(object).where(column.notna(), None).tolist()]

    def unpacked(self, stored: Any) -> Any:
        """Undo `packed`. The rows of a table are numbered anew."""
        match stored:
            case ["array", dtype, cells]:
                return np.array(cells, dtype)
            case ["column", dtype, cells]:
                return pd.Series(cells, dtype=dtype)
            case ["mixed column", cells]:
                return pd.Series([self.unpacked(cell) for cell in cells], dtype=object)
            case ["series", values, name, labels, index_name]:
                index = pd.Index(self.unpacked(labels), name=index_name)
                return self.unpacked(values).set_axis(index).rename(name)
            case ["table", columns]:
                return pd.DataFrame({heading: self.unpacked(column) for heading, column in columns})
            case ["dict", items]:
                return dict(self.unpacked(item) for item in items)
            case ["list", items]:
                return [self.unpacked(item) for item in items]
            case ["tuple", items]:
                return tuple(self.unpacked(item) for item in items)
            case [name, dict(fields)]:
                return self._records[name](**{field: self.unpacked(part) for field, part in fields.items()})
            case [name, value]:
                return self._records[name](value)
        return stored
