"""What `analyze` and `check` are given, as a battery: plain files, trials by task, or a battery file."""

from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl.api.reading import describe, read
from bayes_dl.data.battery import Battery, prefixed_errors
from bayes_dl.data.description import Description
from bayes_dl.data.reading.tables.sources import Source
from bayes_dl.data.trials import DEFAULT_TASK, Trials
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.modelling.card import read_toml

type BatterySource = Source | Trials | Mapping[str, Trials]

_PATH_KEYS = ("file", "covariates", "cards")


def is_battery(source: BatterySource) -> bool:
    by_task = isinstance(source, Mapping) and any(isinstance(part, Trials) for part in source.values())
    return by_task or _battery_file(source) is not None


def describe_parts(source: Any, *, exclude: Any = None, **reading: Any) -> list[Description]:
    """One description for each part. Reading options hold for every task that does not set its own."""
    if not is_battery(source):
        return [describe(source, exclude=exclude, **reading)]
    if path := _battery_file(source):
        entries = _entries(path)
    elif unread := [label for label, part in source.items() if not isinstance(part, Trials)]:
        raise InputError(f"In a battery every task is read first, but {listing(unread)} is not. Use read.")
    else:
        entries = {label: {"file": part} for label, part in source.items()}
    parts = []
    for label, entry in entries.items():
        with prefixed_errors(f"{label}: "):
            files = entry.pop("file")
            parts.append(_named(describe(files, **(reading | entry)).trials, str(label).strip()))
    tasks = pd.Index([task for part in parts for task in part.tasks])
    if tasks.has_duplicates or "" in tasks:
        raise InputError(f"Each task of a battery needs a name of its own, but they are: {listing(tasks)}.")
    ids = [] if exclude is None else _excluded(exclude, Battery(tuple(parts)).participants)
    return [describe(part, exclude=[who for who in ids if who in part.participants]) for part in parts]


def _excluded(exclude: Any, everyone: tuple[str, ...]) -> list[str]:
    """Someone to leave out need not have done every task, but must have done one."""
    texts = map(str, exclude if pd.api.types.is_list_like(exclude) else [exclude])
    ids = [who.strip() for text in texts for who in ([text] if text in everyone else text.split(","))]
    if absent := [who for who in ids if who and who not in everyone]:
        raise unknown("participant to exclude,", absent[0], everyone)
    return ids


def _battery_file(source: Any) -> Path | None:
    given = source if isinstance(source, list | tuple) else [source]
    found = [Path(p) for p in given if isinstance(p, str | PathLike) and Path(p).suffix.lower() == ".toml"]
    if found and len(given) > 1:
        raise InputError(f"{found[0]} is a battery file, so it must list all the files. Give it alone.")
    return found[0] if found else None


def _entries(path: Path) -> dict[str, dict[str, Any]]:
    """By task: its files, and its keywords for `read`. Paths start from the battery file's folder."""
    try:
        content = read_toml(path)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the battery file {path}: {error}") from None
    form = 'a table for each task, such as [risk] with file = "risk.csv" and paradigm = "risk" below it'
    if not content or not all(isinstance(entry, dict) and "file" in entry for entry in content.values()):
        raise InputError(f"{path.name} needs {form}, and nothing above the first table.")
    keys = ["file", *list(signature(read).parameters)[1:]]
    for label, entry in content.items():
        for key, value in entry.items():
            if key not in keys:
                raise unknown(f"key under [{label}] in {path.name},", key, keys)
            if key in _PATH_KEYS:
                entry[key] = _beside(path, value)
    return content


def _beside(path: Path, value: Any) -> Any:
    if isinstance(value, dict):
        return {label: _beside(path, item) for label, item in value.items()}
    if isinstance(value, list):
        return [_beside(path, item) for item in value]
    return path.parent / str(value)


def _named(trials: Trials, label: str) -> Trials:
    """One task takes the label as its name. Several, such as visits, become 'label:1' and 'label:2'."""
    names = dict.fromkeys(trials.tasks, label)
    if len(names) > 1:
        for task in names:
            names[task] += ":" + task.removeprefix(f"{DEFAULT_TASK}:").removeprefix(f"{label}:")
    frame = trials._frame.assign(task=trials._frame["task"].map(names))
    net_only = frozenset(names[task] for task in trials._net_only if task in names)
    findings = tuple(
        finding if finding.task is None else replace(finding, task=names[finding.task])
        for finding in trials._findings
    )
    return replace(trials, _frame=frame, _net_only=net_only, _findings=findings)
