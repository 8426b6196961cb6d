"""Python's half of the bridge to R. `r_bridge.R` is the other half, and says why there is one."""

import inspect
import multiprocessing
import sys
import warnings
from collections.abc import Callable
from enum import Enum
from importlib.resources import files
from os import PathLike, fspath
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from joblib.executor import MemmappingExecutor
from joblib.externals.loky import get_reusable_executor

from bayes_dl.errors import InputError, ResultWarning


class Package(ModuleType):
    """The package's own class under R, whose methods are chosen by the name of a Python object's class."""


def connect(package: ModuleType) -> None:
    """Give R its methods for the package and for the package's objects. Nothing else in R changes."""
    # reticulate's door to R. In a Python chunk of a document, the user may have given its name to a value.
    r: Any = getattr(sys.modules["__main__"], "r", None)
    if type(r).__name__ == "R":
        package.__class__ = Package
        register = r[files(__package__).joinpath("r_bridge.R").read_text("utf-8")]
        register(sys.modules[__name__])


def run(function: Callable[..., Any], arguments: list[Any], options: Any) -> dict[str, Any]:
    """Call a function, and give its value, its warnings and any refusal, for R to signal as its own."""
    outcome: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResultWarning)
        try:
            outcome["value"] = described(function(*arguments, **dict(options)))
        except InputError as error:
            outcome["refusal"] = str(error)
    outcome["warnings"] = list(dict.fromkeys(str(warning.message) for warning in caught))
    return outcome


def described(value: Any) -> dict[str, Any]:
    """Give a value's `kind` and its `content`, in parts that reticulate converts faithfully."""
    content: Any
    if isinstance(value, pd.DataFrame):
        # An index with a name holds data, such as the participants' ids. Any other only counts the rows.
        table = value.reset_index(drop=not any(value.index.names))
        kind = "table"
        content = {str(name): _column(column) for name, column in table.items()}
    elif isinstance(value, pd.Series):
        kind = "column"
        content = _column(value)
        if not pd.api.types.is_numeric_dtype(value.index):
            content["names"] = list(map(str, value.index))
    elif isinstance(value, dict):
        kind = "list"
        content = {str(name): described(item) for name, item in value.items()}
    elif type(value) in (list, tuple):
        kind = "vector"
        content = list(map(described, value))
    else:
        kind = "function" if inspect.isroutine(value) else "plain"
        content = _plain(value)
    return {"kind": kind, "content": content}


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, np.generic):
        return value.item()
    return fspath(value) if isinstance(value, PathLike) else value


def _column(column: pd.Series) -> dict[str, Any]:
    """Give numbers as they are, and anything else as its distinct values and their positions from 1."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return {"numbers": column.to_numpy(float, na_value=np.nan)}
    positions, distinct = pd.factorize(column)
    return {
        "distinct": list(map(_plain, distinct)),
        "positions": np.where(positions < 0, np.nan, positions + 1),
    }


def wide_draws(fit: Any, draws: int | None = None) -> pd.DataFrame:
    """Give a fit's draws as R's package `posterior` has them: a row per draw, and a column per quantity.

    The columns are named as Stan's would be, such as `mu[lambda]`, or `lambda[p07]` for one person.
    """
    if not hasattr(fit, "tree"):
        raise InputError(f"Only a fit has draws, and this is a {type(fit).__name__}.")
    long = fit.to_frame(draws=draws)
    places = [name for name in ("model", "parameter", "task", "participant", "term") if name in long]
    columns = {}
    for (variable, *place), rows in long.groupby(["variable", *places], sort=False, dropna=False):
        parts = {name: part for name, part in zip(places, place, strict=True) if pd.notna(part)}
        name = parts.pop("parameter") if variable == "person" else variable
        # `posterior` finds a quantity's indices by its square brackets and commas.
        indices = [str(part).translate(str.maketrans("[],", "();")) for part in parts.values()]
        label = f"{name}[{','.join(indices)}]" if indices else name
        columns[label] = rows.set_index(["chain", "iteration"])["value"]
    return pd.DataFrame(columns).rename_axis([".chain", ".iteration"])


def stop_workers() -> None:
    """End the worker processes. R exits without Python's own clean-up, and they would idle on for minutes."""
    if multiprocessing.active_children():
        executor = get_reusable_executor(reuse=True)
        if isinstance(executor, MemmappingExecutor):
            executor.terminate()


def save_plot(result: Any, path: str, **options: Any) -> None:
    """Draw a result's figure into a PNG file, and leave no figure open."""
    import matplotlib.pyplot as plt

    figure = result.plot(**options).get_figure(root=True)
    figure.savefig(path, dpi=200, bbox_inches="tight")
    plt.close(figure)
