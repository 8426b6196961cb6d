"""The folder of a search: its tables, the winner's card, and the work from which it can carry on."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_dl import plots
from bayes_dl.discovery.findings import SET_ASIDE, Plan
from bayes_dl.discovery.people import contents
from bayes_dl.discovery.screening import Screening, ScreeningJob
from bayes_dl.errors import InputError, Issue
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.storage import fingerprint, load_fit, save_record
from bayes_dl.study.folder import Folder

ABOUT = "search.json"
CARD = "search_winner.toml"
FIGURE = "search.pdf"
TABLES = {
    "search": "search",
    "parts": "search_parts",
    "confirmation": "search_confirmation",
    "recovery": "search_recovery",
}
WORK = "search_work"
# Of a fingerprint, in a file's name.
DIGITS = 24


class SearchFolder:
    """A `Store` in an open folder. Work is filed under a digest of all that decides it, so none is stale."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.path = folder.path
        self._earlier = json.loads((self.path / ABOUT).read_bytes()) if self._has(ABOUT) else {}

    @property
    def seed(self) -> int | None:
        """That of the search which the folder holds, if it holds one."""
        return self._earlier.get("seed")

    def _has(self, name: str) -> bool:
        return (self.path / name).is_file() and self._folder.is_as_written(name)

    def claim(self, plan: Plan, seed: int) -> None:
        """Refuse the folder of another study, or of a search that set other people aside."""
        if self._folder.earlier_run is not None:
            raise InputError(f"{self.path} holds the results of an analysis. Choose another output folder.")
        aside = plan.tests.get(SET_ASIDE)
        everyone = contents(plan.runs) | (contents(aside) if aside else {})
        about = {
            "trials": hashlib.sha256(repr(sorted(everyone.items())).encode()).hexdigest(),
            "seed": seed,
            "set_aside": sorted(aside.participants) if aside else [],
        }
        others = {
            "trials": "of other trials",
            "seed": f"with seed {self.seed}",
            "set_aside": "with other people set aside",
        }
        for key, which in others.items():
            if self._earlier and self._earlier.get(key) != about[key]:
                raise InputError(f"{self.path} holds a search {which}. Choose another output folder.")
        self._folder.claim([ABOUT, CARD, FIGURE, *(f"{name}.csv" for name in TABLES.values())])
        self._write_text(ABOUT, json.dumps(about, indent=1))

    def _write_text(self, name: str, text: str) -> None:
        self._folder.write(name, lambda path: path.write_text(text, "utf-8"))

    def screening(self, job: ScreeningJob) -> Screening | None:
        name = _file_of_screening(job)
        if not self._has(name):
            return None
        with np.load(self.path / name) as stored:
            return Screening(**{**stored, "complexity": float(stored["complexity"])})

    def keep_screening(self, job: ScreeningJob, result: Screening) -> None:
        def write(path: Path) -> None:
            with path.open("wb") as file:
                np.savez(file, **asdict(result))

        self._folder.write(_file_of_screening(job), write)

    def fit(self, problem: Problem) -> FitRecord | None:
        name = _file_of_fit(problem)
        return load_fit(self.path / name) if self._has(name) else None

    def keep_fit(self, record: FitRecord) -> None:
        self._folder.write(_file_of_fit(record.problem), lambda path: save_record(record, path))

    def finish(self, tables: Mapping[str, pd.DataFrame], card: str) -> list[Issue]:
        """Write the results. Return an issue for each file that could not be replaced."""
        for name, table in tables.items():
            self._folder.write_table(TABLES[name], table)
        self._write_text(CARD, card)
        self._folder.write(FIGURE, partial(_draw, tables["parts"]))
        self._folder.retry_pending()
        return self._folder.issues


def _draw(parts: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(layout="constrained")
    plots.search_parts(parts, ax=figure.add_subplot())
    figure.savefig(path, metadata={"CreationDate": None})


def _file_of_screening(job: ScreeningJob) -> str:
    return f"{WORK}/{job.fingerprint[:DIGITS]}.npz"


def _file_of_fit(problem: Problem) -> str:
    return f"{WORK}/{fingerprint(problem)[:DIGITS]}.nc"
