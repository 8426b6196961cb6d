"""The whole study in one call: what `bayes-dl analyze` and `bayes-dl report` run."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl.api.conductor import TABLES, Conductor
from bayes_dl.api.display import Result, draw, flagged
from bayes_dl.api.fits import Fit
from bayes_dl.api.folder import Folder
from bayes_dl.api.model import AHN_2008, ModelSources, definitions
from bayes_dl.api.planning import advice, fit_file, groups_of, plan, targets_of
from bayes_dl.api.results import RANKING, effect_rows, ranking
from bayes_dl.api.simulation import looks_simulated
from bayes_dl.data.check import describe
from bayes_dl.data.design import Formula
from bayes_dl.data.sources import Source
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, count, listing, unknown
from bayes_dl.evaluation.families import verdict
from bayes_dl.evaluation.paper import paper_tables
from bayes_dl.evaluation.pipeline import Job
from bayes_dl.inference.by_person import FAILED
from bayes_dl.inference.fitting import settle_method, versions
from bayes_dl.inference.progress import progress_bar, say
from bayes_dl.inference.record import METHODS, FitRecord
from bayes_dl.inference.seeds import settle_seed
from bayes_dl.inference.storage import fingerprint, load_record, load_trials, save_trials
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.parameter import Priors

TRIALS_FILE, REPORT_FILE = "trials.nc", "report.html"
RESULT_FILES = (*(f"{name}.csv" for name in TABLES), REPORT_FILE)
WARNINGS_SHOWN = 4
GRAVE = (FAILED, "Not converged", "Not given", "Left ", "Do not rely")
# What the printed ranking goes by, for each method.
LEADING = {
    "mle": ["bic", "aic"],
    "individual": ["log_evidence", "bic"],
    "hierarchical": ["log_evidence", "elpd_new_participant", "bic"],
}


class Analysis(Result):
    """The results of `analyze`, all of which are also in its folder."""

    def __init__(self, folder: Folder, tables: Mapping[str, pd.DataFrame], warnings: Iterable[str]) -> None:
        super().__init__(tables, warnings)
        self._folder = folder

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
        split = rows.groupby(["group"] * ("group" in rows) + list(keys), sort=False)
        return {", ".join(labels): part for labels, part in split}

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        method, families = self._folder.run["methods"][-1], self._leading("families", "task")
        effects = self._leading("effects", "task")
        yield "These data are simulated, not from people." * self._folder.run["simulated"]
        for place, rows in self._leading("comparison", "task").items():
            yield f"Fit on {place} ({method}): {RANKING}"
            yield ranking(rows, LEADING[method])
            yield f"The evidence on rules: {verdict(families[place])}." if place in families else ""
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
                    "median G2 (higher is better) and MSD (lower)"
                )
                both = (
                    rows.query("score == 'g2'")
                    .merge(long_term[place][["model", "msd"]])
                    .sort_values("median", ascending=False)
                )
                yield both[["model", "median", "percent_positive", "msd"]].set_axis(
                    ["model", "median G2", "% above chance", "MSD"], axis=1
                )
        # Failures and unconverged fits are always shown. The rest are common, and wait in the report.
        grave = [text for text in self.warnings if any(sign in text for sign in GRAVE)]
        shown = list(dict.fromkeys([*grave, *self.warnings]))[: max(WARNINGS_SHOWN, len(grave))]
        yield from flagged(shown)
        if len(self.warnings) > len(shown):
            yield f"The report has {count(len(self.warnings) - len(shown), 'more warning')}."
        yield f"Seed {self._folder.run['seed']}. Tables, fits and {REPORT_FILE} are in {self.folder}."


def analyze(
    source: Source | Trials,
    *,
    out: str | PathLike[str],
    models: ModelSources = AHN_2008,
    methods: str | Sequence[str] = METHODS,
    seed: int | None = None,
    thorough: bool = False,
    priors: Priors = None,
    formula: Formula = None,
    by: str | None = None,
    joint: str | None = None,
    engine: str = "fused",
    sampler: str | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    **reading: Any,
) -> Analysis:
    """Fit, compare and generalize models on every task, and write the tables, fits and report to a folder.

    Run again on the same folder, it keeps each finished fit whose data, settings and model are unchanged.

    Args:
        source: Trials, or anything that `read` accepts, with its options as further keywords.
        seed: By default that of the folder's earlier run, or a new one.
        thorough: Add `mdl`, `elpd_future`, `g2_joint` and prior sensitivity.
        by: A covariate: fit and rank the models within each of its groups.
        joint: Also fit two tasks together, "correlated" or "shared".

    The other options are those of `fit`.
    """
    workers, folder, chosen = Workers(jobs, scheduler), Folder(out), definitions(models)
    wanted = {settle_method(method) for method in ([methods] if isinstance(methods, str) else methods)}
    if not (ordered := [method for method in METHODS if method in wanted]):
        raise unknown("method", "", METHODS)
    description = describe(source, **reading)
    trials, seed = description.trials, settle_seed(folder.run.get("seed") if seed is None else seed)
    options = {
        "priors": priors,
        "formula": formula,
        "by": by,
        "joint": joint,
        "engine": engine,
        "sampler": sampler,
    }
    planned = plan(trials, chosen, ordered, seed=seed, thorough=thorough, **options)  # type: ignore[arg-type]
    workers.check()
    folder.claim([*RESULT_FILES, TRIALS_FILE, *map(fit_file, planned)])
    if progress:
        for text in (description.short(), *advice(planned, trials)):
            say(text)
    folder.clear([*RESULT_FILES, "figures/", "tables/"])
    folder.run = {
        "seed": seed,
        "methods": ordered,
        "thorough": thorough,
        "by": by,
        "formula": formula,
        "joint": joint,
        "simulated": looks_simulated(trials, chosen.values()),
        "versions": versions(),
        "fits": [_entry(job) for job in planned],
        # File -> the fingerprint of the fit that it holds.
        "saved": folder.run.get("saved", {}),
    }
    folder.write(TRIALS_FILE, lambda path: save_trials(trials, path))
    return _conduct(Conductor(folder, trials, planned, progress), workers, progress)


def _entry(job: Job) -> dict[str, Any]:
    group, task, method = job.contest
    place = {"group": group, "task": task, "method": method, "model": job.label}
    return place | {"file": fit_file(job), "fingerprint": fingerprint(job.problem)}


def _saved(folder: Folder, entry: Mapping[str, Any]) -> FitRecord | None:
    """None if the entry's file is missing, damaged, or left over from an earlier run."""
    # Both fingerprints are stored ones, since a later version may compute others for the same problem.
    if folder.run["saved"].get(entry["file"]) != entry["fingerprint"]:
        return None
    try:
        return load_record(folder.path / entry["file"])
    except InputError:
        return None


def rebuild(path: str | PathLike[str], jobs: int | None = None, progress: bool = True) -> Analysis:
    """Make a folder's tables and report again from its saved fits, without sampling."""
    folder = Folder(path)
    if "fits" not in folder.run:
        raise InputError(f"{path} holds no results of `bayes-dl analyze`.")
    trials, planned, absent = load_trials(folder.path / TRIALS_FILE), [], []
    cohorts = groups_of(trials, folder.run["by"])
    for entry in folder.run["fits"]:
        if (record := _saved(folder, entry)) is None:
            absent.append(entry["file"])
            continue
        problem = record.problem
        targets = targets_of(problem, cohorts[entry["group"]])
        planned.append(Job(entry["model"], entry["group"], problem, targets, folder.run["thorough"]))
    if not planned:
        raise InputError(f"{path} holds no finished fit yet. Run `bayes-dl analyze` again to finish it.")
    folder.claim(RESULT_FILES)
    conductor = Conductor(folder, trials, planned, progress, any_version=True)
    if absent:
        conductor.cautions.insert(
            0,
            f"Left out, as they failed, are damaged or are not finished: {listing(absent)}. "
            "Run `bayes-dl analyze` again.",
        )
    return _conduct(conductor, Workers(jobs), progress)


def _conduct(conductor: Conductor, workers: Workers, progress: bool) -> Analysis:
    from bayes_dl.report import render  # imports matplotlib

    with progress_bar("analyze", progress) as report:
        conductor.run(workers, report)
        report("writing the report", 1)
        tables, folder = conductor.tables(), conductor.folder
        context = conductor.context(tables)
        files = render(tables, context)
        kept = [
            name
            for name, content in files.items()
            if not folder.write(name, partial(Path.write_bytes, data=content))
        ]
    skipped = [f"Left as they are, since they are not as bayes-dl wrote them: {listing(kept)}."] * bool(kept)
    return Analysis(folder, tables, [*context["warnings"], *skipped])
