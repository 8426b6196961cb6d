"""The mixtures of an analysis: one for each task and group, fitted after the single models."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from bayes_dl._version import __version__
from bayes_dl.api.folder import Folder
from bayes_dl.api.job_plan import groups_of, priors_for, runs_on
from bayes_dl.api.mixture import mixture_models, mixture_of, mixture_warnings
from bayes_dl.api.model import ModelSources
from bayes_dl.data.battery import Battery
from bayes_dl.data.text import file_name
from bayes_dl.errors import InputError, listing
from bayes_dl.evaluation.estimates.mixture import mixture_tables
from bayes_dl.evaluation.study import Tables, gather
from bayes_dl.inference.fitting import checked_problem, failure
from bayes_dl.inference.mixture import MIXTURE
from bayes_dl.inference.mixture.fit import MixtureRecord
from bayes_dl.inference.mixture.storage import load_fit_or_mixture, save_mixture
from bayes_dl.inference.progress import Report
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.storage import fingerprint
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.parameter import Priors


class MixtureJob(NamedTuple):
    group: str | None
    problems: Mapping[str, Problem]
    guess: bool

    @property
    def entry(self) -> dict[str, Any]:
        """As the folder lists it."""
        task = next(iter(self.problems.values())).task
        name = ".".join(file_name(part) for part in (self.group, task, MIXTURE) if part is not None)
        parts = [self.guess, *([label, fingerprint(problem)] for label, problem in self.problems.items())]
        digest = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
        return {"group": self.group, "task": task, "file": f"fits/{name}.nc", "fingerprint": digest}


def plan_mixtures(
    battery: Battery, models: ModelSources | None, by: str | None, priors: Priors, **options: Any
) -> list[MixtureJob]:
    """For every task that all the models run on."""
    if models is None:
        return []
    (chosen, guess), jobs = mixture_models(models), []
    for group, cohort in groups_of(battery, by).items():
        for trials in cohort.by_task().values():
            if all(runs_on(definition, trials) for definition in chosen.values()):
                problems = {
                    label: checked_problem(
                        own, trials, method="hierarchical", priors=priors_for(priors, own), **options
                    )
                    for label, own in chosen.items()
                }
                jobs.append(MixtureJob(group, problems, guess))
    if not jobs:
        raise InputError(f"There is no task on which all the mixture's models run ({listing(chosen)}).")
    return jobs


def run_mixtures(
    folder: Folder, jobs: Sequence[MixtureJob], workers: Workers, report: Report
) -> tuple[Tables, list[str]]:
    """The tables and warnings of the folder's mixtures. Without jobs, only saved ones are read."""
    to_fit, parts, warnings = {job.entry["file"]: job for job in jobs}, [], []
    for entry in folder.run.get("mixtures", ()):
        name, place = entry["file"], ", ".join(filter(None, (entry["group"], entry["task"])))
        record = _saved(folder, entry, any_version=name not in to_fit)
        if record is None and name not in to_fit:
            warnings.append(f"{name} is damaged, not finished or another fit. Run `bayes-dl analyze` again.")
            continue
        if record is None:
            folder.run["saved"].pop(name, None)
            try:
                record = _fitted(folder, to_fit[name], workers, report)
            except (ArithmeticError, ValueError) as error:
                warnings.append(f"{place}, {MIXTURE}: {failure(error)}")
                continue
            confirm = partial(folder.run["saved"].update, {name: entry["fingerprint"]})
            folder.write(name, partial(save_mixture, record), then=confirm)
            folder.record()
        labels = {} if entry["group"] is None else {"group": entry["group"]}
        parts.append({name: table.assign(**labels) for name, table in mixture_tables(record).items()})
        warnings += [f"{place}, {text}" for text in mixture_warnings(record)]
    return gather(parts), warnings


def _read(folder: Folder, entry: Mapping[str, Any]) -> FitRecord | MixtureRecord | None:
    """None unless the file is the one that was saved for this entry."""
    name = entry["file"]
    if folder.run["saved"].get(name) != entry["fingerprint"] or not folder.is_as_written(name):
        return None
    try:
        return load_fit_or_mixture(folder.path / name)
    except InputError:
        return None


def _saved(folder: Folder, entry: Mapping[str, Any], any_version: bool) -> MixtureRecord | None:
    if not isinstance(record := _read(folder, entry), MixtureRecord):
        return None
    current = all(own.versions["bayes_dl"] == __version__ for own in record.components.values())
    return record if current or any_version else None


def _fitted(folder: Folder, job: MixtureJob, workers: Workers, report: Report) -> MixtureRecord:
    """A model that the analysis has fitted in the same way is not fitted alone again."""
    entries = {entry["fingerprint"]: entry for entry in folder.run["fits"]}
    alone: dict[str, Problem | FitRecord] = {}
    for label, problem in job.problems.items():
        saved = (entry := entries.get(fingerprint(problem))) and _read(folder, entry)
        alone[label] = saved if isinstance(saved, FitRecord) else problem
    return mixture_of(alone, job.guess, workers, report)
