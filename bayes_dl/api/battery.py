"""What `analyze` and `check` are given, as a battery: plain files, trials by task, or a battery file."""

from collections.abc import Mapping
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl.api.reading import describe, described, python_file_of, unchecked
from bayes_dl.data.battery import Battery, prefixed_errors
from bayes_dl.data.checks import accepting, refuse_contradictions
from bayes_dl.data.description import Description
from bayes_dl.data.exclusion import without
from bayes_dl.data.reading.options import ReadOptions
from bayes_dl.data.reading.tables.sources import Source
from bayes_dl.data.trials import DEFAULT_TASK, Trials, with_issues
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.modelling.card import read_toml

type BatterySource = Source | Trials | Mapping[str, Trials]

_PATH_KEYS = ("file", "covariates", "cards", "offers")


def is_battery(source: BatterySource) -> bool:
    by_task = isinstance(source, Mapping) and any(isinstance(part, Trials) for part in source.values())
    return by_task or _battery_file(source) is not None


def describe_parts(source: Any, *, exclude: Any = None, **reading: Any) -> list[Description]:
    """Describe each part of a battery. Options for reading hold for every task that does not set its own."""
    if not is_battery(source):
        return [describe(source, exclude=exclude, **reading)]
    for_all = ReadOptions(**reading).accepted
    entries = _entries(source)
    parts = []
    options = []
    for label, (files, own) in entries.items():
        with prefixed_errors(f"{label}: "):
            options.append(ReadOptions(**(reading | own)))
            parts.append(_named(unchecked(files, options[-1]), str(label).strip()))
    tasks = pd.Index([task for part in parts for task in part.tasks])
    if tasks.has_duplicates or "" in tasks:
        raise InputError(f"Each task of a battery needs a name of its own, but they are: {listing(tasks)}.")
    if exclude is not None:
        parts = without(parts, exclude)

    accepted = {*for_all, *(code for own in options for code in own.accepted)}
    descriptions = []
    for i, (label, (files, _)) in enumerate(entries.items()):
        with prefixed_errors(f"{label}: "):
            clashes = Battery(tuple(parts[: i + 1])).disagreements(parts[i])
            refuse_contradictions([clash for clash in clashes if clash.code not in accepted])
            part = accepting(with_issues(parts[i], clashes), accepted & {clash.code for clash in clashes})
            codes = {*for_all, *options[i].accepted}
            descriptions.append(described(part, codes, refuses=not isinstance(files, Trials)))
    return descriptions


def _battery_file(source: Any) -> Path | None:
    given = source if isinstance(source, list | tuple) else [source]
    found = [Path(p) for p in given if isinstance(p, str | PathLike) and Path(p).suffix.lower() == ".toml"]
    if found and len(given) > 1:
        raise InputError(f"{found[0]} is a battery file, so it must list all the files. Give it alone.")
    return found[0] if found else None


def _entries(source: Any) -> dict[str, tuple[Any, dict[str, Any]]]:
    """Give each task's files or trials, and its own keywords for `read`."""
    path = _battery_file(source)
    if path is not None:
        return {label: (entry.pop("file"), entry) for label, entry in _entries_in(path).items()}
    unread = [label for label, part in source.items() if not isinstance(part, Trials)]
    if unread:
        raise InputError(f"In a battery every task is read first, but {listing(unread)} is not. Use read.")
    return {label: (part, {}) for label, part in source.items()}


def _entries_in(path: Path) -> dict[str, dict[str, Any]]:
    """Read a battery file. Its paths start from its own folder, that of a paradigm's Python file too."""
    try:
        content = read_toml(path)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the battery file {path}: {error}") from None
    form = 'a table for each task, such as [risk] with file = "risk.csv" and paradigm = "risk" below it'
    if not content or not all(isinstance(entry, dict) and "file" in entry for entry in content.values()):
        raise InputError(f"{path.name} needs {form}, and nothing above the first table.")
    keys = ["file", *(option.name for option in fields(ReadOptions))]
    for label, entry in content.items():
        for key, value in entry.items():
            if key not in keys:
                raise unknown(f"key under [{label}] in {path.name},", key, keys)
            if key in _PATH_KEYS:
                entry[key] = _beside(path, value)
        own_paradigm = python_file_of(entry.get("paradigm"))
        if own_paradigm:
            file, name = own_paradigm
            entry["paradigm"] = f"{_beside(path, file)}:{name}"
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
        finding if finding.task is None else replace(finding, task=names.get(finding.task))
        for finding in trials._findings
    )
    return replace(trials, _frame=frame, _net_only=net_only, _findings=findings)
