"""`read`: from files and DataFrames to checked trials."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.data.trials import CORE_COLUMNS, DEFAULT_TASK, Trials, deck_names
from bayes_dl.errors import InputError, listing


def read(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    scale: float | None = None,
    decks: int | None = 4,
    missing: Any = None,
    label: str = "task",
    covariates: Any = None,
) -> Trials:
    """Read trials in the tidy layout or in hBayesDM's."""
    if covariates is not None:
        raise InputError("A second table of covariates cannot be read yet.")
    decks = decks or 4
    parts = []
    for name, items in source.items() if isinstance(source, Mapping) else [(None, source)]:
        for item in items if isinstance(items, list | tuple) else [items]:
            if not isinstance(item, pd.DataFrame):
                ids = {"participant": str, "subjID": str}
                item = pd.read_csv(item, sep=None, engine="python", dtype=ids, encoding="utf-8-sig")
            names = {"subjID": "participant", "choice": "deck"}
            part = item.rename(columns=names | {v: k for k, v in (columns or {}).items()})
            parts.append(part if name is None else part.assign(**{label: name}))
    frame = pd.concat(parts, ignore_index=True)
    if "task" not in frame:
        frame["task"] = DEFAULT_TASK
    if "trial" not in frame:
        frame["trial"] = frame.groupby(["participant", "task"]).cumcount() + 1
    if absent := [name for name in CORE_COLUMNS if name not in frame]:
        raise InputError(f"No column holds {listing(absent)}. Found: {listing(frame.columns)}.")
    frame = frame.astype({"participant": "str", "task": "str", "gain": float, "loss": float})
    letters = deck_names(decks)
    codes = dict(enumerate(letters, 1)) | {letter: letter for letter in letters}
    played = frame["deck"].notna() & (frame["deck"] != missing)
    frame["deck"] = frame["deck"].where(played).map(codes).astype("str")
    if frame["deck"][played].isna().any():
        raise InputError(f"Decks must be {listing(letters)} or 1 to {decks}.")
    frame["gain"], frame["loss"] = frame["gain"].where(played), frame["loss"].abs().where(played)
    keys = (frame["trial"], pd.factorize(frame["task"])[0], pd.factorize(frame["participant"])[0])
    frame = frame.iloc[np.lexsort(keys)].reset_index(drop=True)
    others = [name for name in frame if name not in CORE_COLUMNS]
    constant = [name for name in others if frame.groupby("participant")[name].nunique().max() == 1]
    if scale is None:
        net = (frame["gain"] - frame["loss"]).abs()
        fitting = [unit for unit in (1, 100) if 0.2 <= net[net > 0].median() / unit <= 5]
        if not fitting:
            raise InputError("The amounts are neither dollars nor points. Give scale.")
        scale = fitting[0]
    return Trials(frame[[*CORE_COLUMNS, *constant]], float(scale), decks)
