"""The whole study in one call: what `bayes-dl analyze` and `bayes-dl report` run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl.api.battery import BatterySource, describe_parts, is_battery
from bayes_dl.api.display import Result, draw, flagged
from bayes_dl.api.fits import Fit
from bayes_dl.api.folder import Folder
from bayes_dl.api.job_plan import advice, fit_file, groups_of, models_by_task, plan, targets_of
from bayes_dl.api.mixture_stage import MixtureJob, plan_mixtures, run_mixtures
from bayes_dl.api.model import ModelSources, definitions, paradigm_of
from bayes_dl.api.results import RANKING, effect_rows, ranking, ranking_key
from bayes_dl.api.runner import TABLES, JobRunner
from bayes_dl.api.simulation import looks_simulated
from bayes_dl.data.battery import Battery
from bayes_dl.data.design import Formula, has_within_terms
from bayes_dl.data.trials import Trials, task_name
from bayes_dl.errors import InputError, count, listing, unknown
from bayes_dl.evaluation.across_tasks.paper import paper_tables
from bayes_dl.evaluation.criteria.comparison import difference
from bayes_dl.evaluation.estimates.groups import Reference
from bayes_dl.evaluation.pipeline import Job
from bayes_dl.inference.fitting import settle_method, versions
from bayes_dl.inference.progress import progress_bar, say
from bayes_dl.inference.record import METHODS, FitRecord, Problem
from bayes_dl.inference.seeds import settle_seed
from bayes_dl.inference.storage import fingerprint, load_record, load_trials, save_trials
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.parameter import Priors

TRIALS_FILE, REPORT_FILE = "trials.nc", "report.html"
RESULT_FILES = (*(f"{name}.csv" for name in TABLES), REPORT_FILE)
REMADE = (*RESULT_FILES, "figures/", "tables/")
# What the printed ranking goes by, for each method.
LEADING = {
    "mle": ["bic", "aic"],
    "individual": ["log_evidence", "bic"],
    "hierarchical": ["log_evidence", "elpd_new_participant", "bic"],
}


class Analysis(Result):
    """The results of `analyze`, all of which are also in its folder."""

    def __init__(
        self,
        folder: Folder,
        tables: Mapping[str, pd.DataFrame],
        answer: Sequence[str],
        warnings: Iterable[str],
        serious: Sequence[str],
    ) -> None:
        super().__init__(tables, warnings)
        self._folder, self._answer, self._serious = folder, answer, serious

    @property
    def folder(self) -> Path:
        return self._folder.path

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its CSV file."""
        return {name: self._table(name) for name in self._tables}

    def fits(self, *, task: str, method: str, group: str | None = None) -> dict[str, Fit]:
        """The saved fits of one task by one method, as `fit_models` would return them."""
        entries = [entry for entry in self._folder.run["fits"] if (self.folder / entry["file"]).exists()]
        for key, value in {"group": group, "task": task, "method": method}.items():
            if value not in (known := dict.fromkeys(entry[key] for entry in entries)):
                raise unknown(key, value, known)
            entries = [entry for entry in entries if entry[key] == value]
        records = {entry["model"]: _saved(self._folder, entry) for entry in entries}
        return {label: Fit(record, label) for label, record in records.items() if record is not None}

    def paper_tables(self, *, method: str = "mle") -> dict[str, pd.DataFrame]:
        """Tables 3 to 6 of Ahn et al. (2008), in their layout: `estimates`, `short_term` and `long_term`."""
        if method not in (methods := self._tables["participants"]["method"].unique()):
            raise unknown("method", method, methods)
        return paper_tables(self._tables, method)

    def plot(self, *, ax: Any = None) -> Any:
        """The ranking on the first task, by the most complete method. Returns matplotlib axes."""
        return draw("comparison", next(iter(self._leading("comparison", "task").values())), ax=ax)

    def _leading(self, name: str, *keys: str) -> dict[str, pd.DataFrame]:
        """A table's rows for the most complete method that was run, split by group and these keys."""
        table = self._table(name)
        if table.empty:
            return {}
        rows = table[table["method"] == self._folder.run["methods"][-1]] if "method" in table else table
        split = rows.groupby([key for key in ("group", *keys) if key in rows], sort=False)
        return {", ".join(labels): part for labels, part in split}

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        method, effects = self._folder.run["methods"][-1], self._leading("effects", "task")
        comparisons = self._leading("comparison", "task")
        rankings = {place: ranking(rows, LEADING[method]) for place, rows in comparisons.items()}
        yield ranking_key(*rankings.values())
        for place, rows in comparisons.items():
            yield f"Fit on {task_name(place)} ({method}): {RANKING}"
            yield rankings[place]
            if place in effects and len(best := rows.dropna(subset="delta")):
                model = best["model"].iloc[0]
                yield f"Effects under {model}, on the latent scale with 95% intervals (more in effects.csv):"
                yield effect_rows(effects[place][effects[place]["model"] == model])
        long_term = self._leading("simulation", "source", "target")
        for place, rows in self._leading("generalization_summary", "source", "target").items():
            source, target = rows.iloc[0][["source", "target"]]
            if source != target:
                group = f"{rows['group'].iloc[0]}, " if "group" in rows else ""
                yield (
                    f"Predicting {group}{target} from {source} ({method}): "
                    "G2 scores each next choice (higher is better), and MSD a whole run (lower is better)"
                )
                both = (
                    rows.query("score == 'g2'")
                    .merge(long_term[place].reindex(columns=["model", "msd"]))
                    .sort_values("median", ascending=False)
                )
                yield both[["model", "median", "median_others", "percent_positive", "msd"]].set_axis(
                    ["model", "median G2", "from other people", "% above chance", "MSD"], axis=1
                )
        yield f"Seed {self._folder.run['seed']}. Tables, fits and {REPORT_FILE} are in {self.folder}."
        if lesser := len(set(self.warnings).difference(self._serious)):
            yield f"The report lists {count(lesser, 'lesser caution')}, with no bearing on the ranking."
        yield "The answer, for simulated data:" if self._folder.run["simulated"] else "The answer:"
        yield from self._answer
        yield from flagged(self._serious)


def analyze(
    source: BatterySource,
    *,
    out: str | PathLike[str],
    models: ModelSources | None = None,
    methods: str | Sequence[str] = METHODS,
    seed: int | None = None,
    thorough: bool = False,
    priors: Priors = None,
    formula: Formula = None,
    reference: Reference = None,
    by: str | None = None,
    joint: str | None = None,
    population: str = "independent",
    spread: Formula = None,
    mixture: ModelSources | None = None,
    engine: str = "fused",
    sampler: str | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    exclude: str | Sequence[str] | None = None,
    **reading: Any,
) -> Analysis:
    """Fit, compare and generalize models on every task, and write the tables, fits and report to a folder.

    Run again on the same folder, it keeps each finished fit whose data, settings and model are unchanged.

    Args:
        source: Trials, or anything that `read` accepts, with its options as further keywords. For a
            battery of different paradigms: a dict from each task's name to its trials, or a battery file.
        models: By default the paradigm's usual ones. Without `paradigm`, files are read as the one that
            these were written for. In a battery, each is fitted to every task that it runs on.
        seed: By default that of the folder's earlier run, or a new one.
        thorough: Add `mdl`, `elpd_future`, `g2_joint` and prior sensitivity.
        by: A covariate: fit and rank the models within each of its groups.
        joint: Also fit two to four tasks together, "correlated" or "shared". A formula with `session` does
            so by itself, and the fits to single tasks then leave those terms out.
        mixture: Also fit a mixture of these models to each task, as `fit_mixture` does.
        exclude: The ids of participants to leave out.

    The other options are those of `fit`.
    """
    workers = Workers(jobs, scheduler)
    wanted = {settle_method(method) for method in ([methods] if isinstance(methods, str) else methods)}
    if not (ordered := [method for method in METHODS if method in wanted]):
        raise unknown("method", "", METHODS)
    with Folder(out) as folder:
        named = {} if models is None else definitions(models)
        if not (isinstance(source, Trials) or is_battery(source)) and reading.get("paradigm") is None:
            reading["paradigm"] = paradigm_of(named.values())
        descriptions = describe_parts(source, exclude=exclude, **reading)
        battery = Battery(tuple(description.trials for description in descriptions))
        chosen = models_by_task(battery, named)
        seed = settle_seed(folder.run.get("seed") if seed is None else seed)
        if joint is None and has_within_terms(formula):
            joint = "correlated"
        options = {
            "priors": priors,
            "formula": formula,
            "reference": reference,
            "by": by,
            "joint": joint,
            "population": population,
            "spread": spread,
            "engine": engine,
            "sampler": sampler,
        }
        planned = plan(battery, chosen, ordered, seed=seed, thorough=thorough, **options)  # type: ignore[arg-type]
        if mixture is not None and "hierarchical" not in ordered:
            raise InputError("A mixture needs the hierarchical method.")
        mixtures = plan_mixtures(battery, mixture, by, priors, seed=seed, population=population)
        mixture_entries = [job.entry for job in mixtures]
        workers.check()
        files = [TRIALS_FILE, *(f"trials.{number}.nc" for number in range(2, len(battery.parts) + 1))]
        folder.claim([*RESULT_FILES, *files, *map(fit_file, planned), *(e["file"] for e in mixture_entries)])
        if progress:
            for text in (*(description.short() for description in descriptions), *advice(planned, battery)):
                say(text)
        folder.clear([*REMADE, *(name for name in _trial_files(folder) if name not in files)])
        folder.run = {
            "seed": seed,
            "methods": ordered,
            "thorough": thorough,
            "by": by,
            "formula": formula,
            "joint": joint,
            "population": population,
            "spread": spread,
            "simulated": any(looks_simulated(part, chosen[part.tasks[0]].values()) for part in battery.parts),
            "trials": files,
            "versions": versions(),
            "fits": [_entry(job) for job in planned],
            "mixtures": mixture_entries,
            # File -> the fingerprint of the fit that it holds.
            "saved": folder.run.get("saved", {}),
        }
        for name, part in zip(files, battery.parts, strict=True):
            folder.write(name, partial(save_trials, part))
        return _run(JobRunner(folder, battery, planned, progress), workers, progress, mixtures)


def _trial_files(folder: Folder) -> list[str]:
    """One for each part of the battery. Format 1 had one part."""
    return list(folder.run.get("trials", [TRIALS_FILE]))


def _entry(job: Job) -> dict[str, Any]:
    group, task, method = job.place
    place = {"group": group, "task": task, "method": method, "model": job.label}
    return place | {"file": fit_file(job), "fingerprint": fingerprint(job.problem)}


def _saved(folder: Folder, entry: Mapping[str, Any]) -> FitRecord | None:
    """None if the entry's file is missing, damaged, or left over from an earlier run."""
    name = entry["file"]
    # Both fingerprints are stored ones, since a later version may compute others for the same problem.
    if folder.run["saved"].get(name) != entry["fingerprint"]:
        return None
    try:
        record = load_record(folder.path / name)
    except InputError:
        return None
    if not folder.is_as_written(name) and fingerprint(record.problem) != entry["fingerprint"]:
        raise InputError(
            f"{folder.path / name} is not the fit that this analysis saved: it is of other data, another "
            "model or other settings, so it cannot be compared with the rest. "
            "Put the right one back, or run `bayes-dl analyze` again."
        )
    return record


def _check_same_trials(folder: Folder, entry: Mapping[str, Any], problem: Problem, battery: Battery) -> None:
    task = problem.trials.tasks[0]
    cohort = battery.part_with(task) if task in battery.tasks else battery.parts[0]
    tasks = [task for task in problem.trials.tasks if task in cohort.tasks]
    if found := difference(problem, replace(problem, trials=cohort.select(task=tasks) if tasks else cohort)):
        raise InputError(
            f"{entry['file']} and {listing(_trial_files(folder))} in {folder.path} are of different data: "
            f"{found}. Run `bayes-dl analyze` again."
        )


def rebuild(path: str | PathLike[str], jobs: int | None = None, progress: bool = True) -> Analysis:
    """Make a folder's tables and report again from its saved fits, without sampling."""
    with Folder(path) as folder:
        if "fits" not in folder.run:
            raise InputError(f"{path} holds no results of `bayes-dl analyze`.")
        battery = Battery(tuple(load_trials(folder.path / name) for name in _trial_files(folder)))
        cohorts, planned, absent = groups_of(battery, folder.run["by"]), [], []
        for entry in folder.run["fits"]:
            if (record := _saved(folder, entry)) is None:
                absent.append(entry["file"])
                continue
            problem, cohort = record.problem, cohorts.get(entry["group"], battery)
            _check_same_trials(folder, entry, problem, cohort)
            targets = targets_of(problem, cohort)
            planned.append(Job(entry["model"], entry["group"], problem, targets, folder.run["thorough"]))
        if not planned:
            raise InputError(f"{path} holds no finished fit yet. Run `bayes-dl analyze` again to finish it.")
        folder.claim(RESULT_FILES)
        folder.clear(REMADE)
        runner = JobRunner(folder, battery, planned, progress, any_version=True)
        if absent:
            runner.gaps.append(
                f"Left out, as they failed, are damaged or are not finished: {listing(absent)}. "
                "Run `bayes-dl analyze` again."
            )
        return _run(runner, Workers(jobs), progress)


def _run(
    runner: JobRunner, workers: Workers, progress: bool, mixtures: Sequence[MixtureJob] = ()
) -> Analysis:
    from bayes_dl.report import answer_in_words, render  # imports matplotlib

    def write(name: str, content: bytes) -> None:
        folder.write(name, partial(Path.write_bytes, data=content))

    with progress_bar("analyze", progress) as report:
        runner.run(workers, report)
        folder = runner.folder
        of_mixtures, doubts = run_mixtures(folder, mixtures, workers, report)
        runner.gaps += doubts
        for name, table in of_mixtures.items():
            folder.write_table(name, table)
        report("writing the report", 1)
        tables = runner.tables() | of_mixtures
        folder.settle()
        # Charts are drawn on this machine, whose fonts they use. One fit alone has started no workers.
        drawing = {"workers": Workers(workers.jobs if len(runner.jobs) > 1 else 1)}
        known, files = folder.warnings, render(tables, runner.context(tables) | drawing)
        for name, content in files.items():
            write(name, content)
        folder.settle()
        if folder.warnings != known and REPORT_FILE in files:
            # The page must also name the figures and tables that could not be put in place.
            write(REPORT_FILE, render(tables, runner.context(tables))[REPORT_FILE])
            folder.settle()
    context = runner.context(tables)
    return Analysis(folder, tables, answer_in_words(tables, context), context["warnings"], context["serious"])
