"""Regressors as BIDS events files, which fMRI and EEG software reads.

There is a file for each participant, session, task and run, with a JSON sidecar that explains its columns:

    sub-01/ses-pre/func/sub-01_ses-pre_task-bets_run-2_events.tsv
"""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl._version import __version__
from bayes_dl.data.text import atomic_path, escaped, printable
from bayes_dl.data.trials import DEFAULT_TASK, Trials, task_and_session
from bayes_dl.errors import InputError, listing
from bayes_dl.evaluation.estimates.regressors import model_columns, used_columns
from bayes_dl.evaluation.table_spec import row_issues, warning_text
from bayes_dl.inference.record import FitRecord

# The columns that tell one trial from another.
TRIAL = ["task", "participant", "trial"]
RUN = "run"
DURATION = "duration"
# The sidecar's entry by which we know a file of ours that nobody has edited since.
CHECKSUM = "EventsSHA256"


def write_events(
    record: FitRecord,
    label: str,
    folder: str | PathLike[str],
    *,
    onset: str | Mapping[str, str] = "onset",
    duration: str | float | None = None,
    trials: Trials | None = None,
) -> list[Path]:
    """Write the model's values on each trial beside its onset, and return the paths of the events files.

    Args:
        onset: The column of onsets. By trial type, several give each trial a row for each.
        duration: A column, or seconds. By default the column `duration`, or without one 0.
        trials: Where the onsets are, if not in the fit's own trials.
    """
    fitted = record.problem.trials
    source = fitted if trials is None else trials
    if not isinstance(source, Trials):
        raise InputError(f"Expected trials from bayes_dl.read(...), not a {type(source).__name__}.")
    rows = _matching_rows(fitted, source)
    computed = model_columns(record)
    table = pd.concat([used_columns(record), computed], axis=1)
    table["missed"] = (~fitted.paradigm.played_rows(table)).astype(int)
    events = _events(table, source, rows, onset, duration)

    files = {}
    for path, own in _by_file(events, source, rows):
        text = _as_tsv(own.drop(columns=["participant", "task"]))
        sidecar = _sidecar(record, label, own, list(computed)) | {CHECKSUM: _checksum(text)}
        files[Path(folder) / path] = (text, sidecar)
    if foreign := [path for path in files if not _is_free(path)]:
        raise InputError(
            f"{listing(foreign, 3)} or the JSON beside it was not written by bayes_dl, or has been edited "
            "since. Nothing was written. Choose another folder, such as derivatives/bayes_dl."
        )
    try:
        for path, (text, sidecar) in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            _write(path.with_suffix(".json"), json.dumps(sidecar, indent=2, ensure_ascii=False).encode())
            _write(path, text)
    except OSError as error:
        raise InputError(f"Cannot write the events files in {folder}: {error}") from None
    return list(files)


def _matching_rows(fitted: Trials, source: Trials) -> pd.Index:
    """Find each of the fit's trials among the source's rows, and refuse a source of other data."""
    own = fitted.to_frame()
    other = source.to_frame()
    rows = pd.MultiIndex.from_frame(other[TRIAL]).get_indexer(pd.MultiIndex.from_frame(own[TRIAL]))
    differs = rows < 0
    for column in fitted.paradigm.choice_columns:
        theirs = other.reindex(columns=[column])[column].iloc[rows]
        differs |= own[column].fillna("").to_numpy() != theirs.fillna("").to_numpy()
    if differs.any():
        task, participant, trial = own.loc[differs, TRIAL].iloc[0]
        raise InputError(
            f"These are not the trials that were fitted: trial {trial} of {participant} in {task} is "
            "missing, or has another choice. Read the same files, with the same options."
        )
    return other.index[rows]


def _seconds(source: Trials, rows: pd.Index, name: str, what: str) -> Any:
    if name not in source.columns:
        raise InputError(
            f"The trials have no column {name!r}. Name the column of {what}s with {what}= (--{what}), from: "
            f"{listing(source.columns, 30)}. A saved fit keeps none of them, so give it the data again."
        )
    values = source.column(name).loc[rows]
    if values.dtype.kind not in "iuf":
        raise InputError(f"The column {name!r} holds text, but {what}s are numbers of seconds.")
    return values.to_numpy(float)


def _events(
    table: pd.DataFrame,
    source: Trials,
    rows: pd.Index,
    onset: str | Mapping[str, str],
    duration: str | float | None,
) -> pd.DataFrame:
    """Give each trial a row for each of its onsets. The rows keep the trial's index."""
    if duration is None:
        duration = DURATION if DURATION in source.columns else 0.0
    if isinstance(duration, str):
        durations = _seconds(source, rows, duration, DURATION)
    elif isinstance(duration, Real) and 0 <= duration < math.inf:
        durations = float(duration)
    else:
        raise InputError(f"duration must be a column's name or seconds from 0 up, not {duration!r}.")
    if not isinstance(onset, str | Mapping) or not onset:
        raise InputError(f"onset must be a column's name, or a dict of them by trial type, not {onset!r}.")
    onsets = {"trial": onset} if isinstance(onset, str) else onset
    parts = []
    for trial_type, name in onsets.items():
        first = {
            "onset": _seconds(source, rows, name, "onset"),
            DURATION: durations,
            "trial_type": trial_type,
        }
        # BIDS gives these three names their meaning, so a column of the trials that has one gives way.
        rest = table.rename(columns={name: f"trial_{name}" for name in first})
        parts.append(pd.concat([pd.DataFrame(first, index=table.index), rest], axis=1))
    return pd.concat(parts)


def _by_file(events: pd.DataFrame, source: Trials, rows: pd.Index) -> Iterator[tuple[Path, pd.DataFrame]]:
    """Yield each file's path within the folder, and its events in the order of their onsets."""
    runs = pd.Series("", range(len(rows)))
    if RUN in source.columns:
        runs = source.column(RUN).loc[rows].reset_index(drop=True).map(_run_label)
    visits = {task: task_and_session(task) for task in events["task"].unique()}
    subjects = _labels({name: name.removeprefix("sub-") for name in events["participant"].unique()})
    tasks = _labels({task: _task_name(task, source) for task, _ in visits.values()})
    sessions = _labels({session: session for _, session in visits.values() if session})
    run_labels = _labels({run: run for run in runs.unique() if run})
    keys = [events["participant"].to_numpy(), events["task"].to_numpy(), runs[events.index].to_numpy()]
    for (participant, visit, run), own in events.groupby(keys, sort=False):
        task, session = visits[visit]
        folders = [f"sub-{subjects[participant]}"]
        if session:
            folders.append(f"ses-{sessions[session]}")
        entities = [*folders, f"task-{tasks[task]}"]
        if run:
            entities.append(f"run-{run_labels[run]}")
        _check_onsets_rise(own, participant)
        path = Path(*folders, "func", "_".join([*entities, "events.tsv"]))
        yield path, own.sort_values("onset", kind="stable")


def _task_name(task: str, source: Trials) -> str:
    """The only task of a BIDS dataset is not a task of the trials, and has its name in a covariate."""
    if task == DEFAULT_TASK and "bids_task" in source.columns:
        return str(source.column("bids_task").iloc[0])
    return task


def _run_label(value: object) -> str:
    if pd.isna(value):
        return ""
    return f"{value:g}" if isinstance(value, float) else str(value)


def _check_onsets_rise(events: pd.DataFrame, participant: str) -> None:
    """Refuse onsets that start again, since one file would then mix the trials of several scans."""
    steps = events.dropna(subset="onset").groupby("trial_type")["onset"].diff()
    if (steps < 0).any():
        trial = events.dropna(subset="onset")["trial"].to_numpy()[(steps < 0).to_numpy()][0]
        raise InputError(
            f"The onsets of {participant} go back at trial {trial}, as if a new scan began. Give the data a "
            f"column {RUN!r} that numbers the scans, as with derive={{'{RUN}': 'block'}}."
        )


def _labels(names: Mapping[str, str]) -> dict[str, str]:
    """Give each name a BIDS label, which is letters and digits only, from the text beside it.

    Names that would share a label, even if only where case is ignored, get digits of their hash too.
    """
    plain = {name: re.sub("[^A-Za-z0-9]", "", text)[:40] for name, text in names.items()}
    uses = Counter(label.lower() for label in plain.values())
    return {
        name: label if label and uses[label.lower()] == 1 else f"{label}x{_checksum(name.encode())[:8]}"
        for name, label in plain.items()
    }


def _as_tsv(events: pd.DataFrame) -> bytes:
    def as_text(cell: object) -> object:
        return escaped(printable(cell)) if isinstance(cell, str) else cell

    table = events.astype(object).map(as_text).rename(columns=as_text)
    return table.to_csv(sep="\t", index=False, na_rep="n/a", lineterminator="\n").encode()


def _sidecar(record: FitRecord, label: str, events: pd.DataFrame, computed: Iterable[str]) -> dict[str, Any]:
    estimate = "at the maximum likelihood" if record.method == "mle" else "as a posterior mean"
    descriptions = {
        "trial_type": "Which moment of the trial the onset is of.",
        "trial": "The trial's number, from 1, running on through the participant's runs.",
        "missed": "1 if there was no response, in which case only what was known before it has a value.",
    }
    descriptions |= dict.fromkeys(
        computed, f"Computed by the model {label}, {estimate}. Not centred or scaled."
    )
    made_by = {
        "Name": "bayes_dl",
        "Version": __version__,
        "Model": label,
        "Method": record.method,
        "Participant": events["participant"].iloc[0],
        "Warning": warning_text(row_issues(record)),
    }
    return {name: {"Description": text} for name, text in descriptions.items()} | {"GeneratedBy": made_by}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_free(path: Path) -> bool:
    """Whether an events file and its sidecar are absent, or are just as we wrote them."""
    sidecar = path.with_suffix(".json")
    if not sidecar.exists():
        return not path.exists()
    try:
        written = json.loads(sidecar.read_bytes())[CHECKSUM]
        return not path.exists() or bool(written == _checksum(path.read_bytes()))
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _write(path: Path, content: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
