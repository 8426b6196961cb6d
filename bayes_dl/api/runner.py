"""Run an analysis's jobs, saving each fit and writing each table as soon as it can be."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import pandas as pd

from bayes_dl._version import __version__
from bayes_dl.api.folder import Folder
from bayes_dl.api.job_plan import fit_file, unmatched
from bayes_dl.api.reading import describe
from bayes_dl.data.battery import Battery
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, count
from bayes_dl.evaluation.across_tasks import generalization
from bayes_dl.evaluation.across_tasks.carry_over import carry_over_summary, carry_over_warnings
from bayes_dl.evaluation.across_tasks.counterparts import counterparts_table
from bayes_dl.evaluation.across_tasks.paper import agreement_table
from bayes_dl.evaluation.criteria.comparison import COLUMNS as COMPARISON_COLUMNS
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.criteria.thorough import without_extras
from bayes_dl.evaluation.estimates import mixture
from bayes_dl.evaluation.estimates.effects import COLUMNS as EFFECT_COLUMNS
from bayes_dl.evaluation.estimates.groups import Grouping, grouping, groupings
from bayes_dl.evaluation.estimates.summaries import POPULATION_COLUMNS
from bayes_dl.evaluation.pipeline import Job, JobResult, Place, run_job
from bayes_dl.evaluation.study import (
    Tables,
    behaviour_tables,
    compared,
    gather,
    generalization_warnings,
    serious_warnings,
)
from bayes_dl.inference.progress import Report, say
from bayes_dl.inference.record import METHODS, FitRecord
from bayes_dl.inference.storage import fingerprint, load_record, save_record
from bayes_dl.inference.workers import Workers

# These files always start with these columns, whatever was fitted and whatever failed.
CONTRACT = {
    "participants": [
        "task",
        "method",
        "model",
        "participant",
        "n_trials",
        "max_loglik",
        "aic",
        "bic",
        "g2_baseline",
        "bic_vs_baseline",
        "log_evidence",
        "log_evidence_se",
    ],
    "parameters": [
        "task",
        "method",
        "model",
        "participant",
        "parameter",
        "meaning",
        "estimate",
        "sd",
        "lower",
        "upper",
    ],
    "population": POPULATION_COLUMNS,
    "comparison": COMPARISON_COLUMNS,
    "generalization": [*generalization.KEYS, "participant", "g2", "g2_joint"],
    "simulation": [*generalization.KEYS, "msd"],
    "effects": EFFECT_COLUMNS,
    "curves": [*generalization.KEYS, "trial", "series", "observed", "simulated"],
    "predictive": [
        "task",
        "method",
        "model",
        "mode",
        "level",
        "series",
        "observed",
        "predicted",
        "lower",
        "upper",
    ],
}
ONLY_WITH_ROWS = ("effects", "curves", "predictive")
TABLES = (
    *CONTRACT,
    "generalization_summary",
    "selection",
    "families",
    "sensitivity",
    "robustness",
    "distributions",
    "predictive_groups",
    "carry_over",
    "carry_over_summary",
    "agreement",
    "counterparts",
    "behaviour",
    "behaviour_groups",
    "behaviour_blocks",
    "behaviour_decks",
    "behaviour_tests",
    *mixture.TABLES,
)


class JobRunner:
    """With `any_version`, fits that another version of bayes_dl saved are used too."""

    def __init__(
        self, folder: Folder, battery: Battery, jobs: Sequence[Job], talk: bool, any_version: bool = False
    ) -> None:
        self.folder, self.battery, self.jobs = folder, battery, jobs
        self.talk, self.any_version = talk, any_version
        self.results: dict[int, JobResult] = {}
        self.comparisons: dict[Place, tuple[Tables, list[str]]] = {}
        described = [behaviour_tables(part, by=self._groupings(part)) for part in battery.parts]
        self.behaviour = gather(tables for tables, _ in described)
        self.behaviour_warnings = [text for _, warnings in described for text in warnings]
        # On fits that are missing from the folder.
        self.gaps: list[str] = []

    def _groupings(self, part: Trials) -> list[Grouping]:
        """By the formula's factors, and by the covariate whose groups are fitted apart."""
        problems = [job.problem for job in self.jobs if job.problem.trials.tasks[0] in part.tasks]
        orders = {name: list(members) for problem in problems for name, members in groupings(problem)}
        if (by := self.folder.run["by"]) is not None:
            orders.setdefault(by, [])
        return [grouping(part, name, order) for name, order in orders.items()]

    def run(self, workers: Workers, report: Report) -> None:
        # Maximum likelihood goes first: it is quick, and the other methods' BIC reuses its maxima.
        first = [i for i, job in enumerate(self.jobs) if job.problem.settings.method == "mle"]
        for phase in filter(None, (first, [i for i in range(len(self.jobs)) if i not in first])):
            prepared = map(self._prepared, phase)
            report("fitting", len(self.results) / len(self.jobs))
            if len(phase) == 1:
                self._finish(phase[0], run_job(next(prepared), workers, report))
                continue
            with closing(workers.as_finished(run_job, prepared, len(phase))) as finished:
                for position, result in finished:
                    self._finish(phase[position], result)
                    done = len(self.results)
                    report(f"{done} of {count(len(self.jobs), 'fit')}", done / len(self.jobs))

    def _prepared(self, index: int) -> Job:
        job = self.jobs[index]
        twins = (
            o
            for i, o in list(self.results.items())
            if (self.jobs[i].label, *self.jobs[i].place) == (job.label, *job.place[:2], "mle")
        )
        return replace(job, saved=self._saved(job), maxima=next((o.maxima for o in twins), None))

    def _saved(self, job: Job) -> FitRecord | None:
        """The fit in the folder, if it is whole and was made from exactly this problem."""
        try:
            record = load_record(self.folder.path / fit_file(job))
        except InputError:
            return None
        current = self.any_version or record.versions["bayes_dl"] == __version__
        if not current or fingerprint(record.problem) != fingerprint(job.problem):
            return None
        # Extras from a thorough run would otherwise appear in the tables of one that did not ask for them.
        return record if job.thorough else without_extras(record)

    def _keep(self, name: str, record: FitRecord | None) -> None:
        """Save a new fit, or with None confirm the one that is there."""
        run = self.folder.run
        # A kill in the middle leaves the file unclaimed, and never under the wrong fingerprint.
        run["saved"].pop(name, None)
        made_from = next(entry["fingerprint"] for entry in run["fits"] if entry["file"] == name)
        confirm = partial(run["saved"].update, {name: made_from})
        try:
            if record is None:
                confirm()
            else:
                self.folder.write(name, partial(save_record, record), then=confirm)
        except InputError as error:
            self.gaps.append(f"{name} was not saved, though the tables hold its results. {error}")
        self.folder.record()

    def _finish(self, index: int, result: JobResult) -> None:
        job = self.jobs[index]
        if result.record is not None or not result.failure:
            self._keep(fit_file(job), result.record)
        self.results[index] = replace(result, record=None)
        rivals = [i for i, other in enumerate(self.jobs) if other.place == job.place]
        state = result.failure or (
            "done, with warnings" if result.scores and result.scores.warning else "done"
        )
        if self.talk:
            kept = " (saved fit kept)" if result.record is None and not result.failure else ""
            say(f"[{len(self.results)}/{len(self.jobs)}] {_named(job.place)}, {job.label}: {state}{kept}")
        if all(i in self.results for i in rivals):
            scores, failures = self._scores_and_failures(job.place)
            tables, warnings = compared(scores) if scores else ({}, [])
            # These tables share out probabilities, or pick a best model, among the models that are left.
            for name in ("selection", "families", "sensitivity", "robustness"):
                if failures and len(tables.get(name, ())):
                    tables[name]["warning"] = (
                        tables[name]["warning"] + " Without " + " ".join(failures)
                    ).str.strip()
            self.comparisons[job.place] = tables, warnings + failures
            for name, table in self.tables().items():
                self.folder.write_table(name, table)

    def _scores_and_failures(self, place: Place) -> tuple[dict[str, Scores], list[str]]:
        results = {job.label: self.results[i] for i, job in enumerate(self.jobs) if job.place == place}
        scores = {label: result.scores for label, result in results.items() if result.scores}
        return scores, [f"{label}: {result.failure}" for label, result in results.items() if result.failure]

    def tables(self) -> Tables:
        """Those of every finished place, in the order of the plan."""
        parts: list[Tables] = []
        for place in dict.fromkeys(job.place for job in self.jobs):
            if place in self.comparisons:
                own = [self.comparisons[place][0]]
                own += [self.results[i].tables for i, job in enumerate(self.jobs) if job.place == place]
                labels = {} if place[0] is None else {"group": place[0]}
                parts += [{name: table.assign(**labels) for name, table in tables.items()} for tables in own]
        tables, own_words = gather(parts), [part.paradigm._table_names for part in self.battery.parts]
        for name, columns in CONTRACT.items():
            if name in tables or name not in ONLY_WITH_ROWS:
                table = tables.get(name, pd.DataFrame())
                columns = [words.get(column, column) for words in own_words for column in columns]
                tables[name] = table.reindex(columns=list(dict.fromkeys([*columns, *table.columns])))
        tables["generalization_summary"] = generalization.summarise(tables["generalization"])
        if "carry_over" in tables:
            tables["carry_over_summary"] = carry_over_summary(tables["carry_over"])
        apart = tables["parameters"]["task"].isin(self.battery.tasks)
        tables["agreement"] = agreement_table(tables["parameters"][apart])
        tables["counterparts"] = counterparts_table(tables["parameters"][apart], self.battery)
        return {name: t for name, t in (tables | self.behaviour).items() if len(t) or name in CONTRACT}

    def _places(self) -> list[Place]:
        """The most complete method comes first, as it does in the ranking."""
        return sorted(self.comparisons, key=lambda place: (-METHODS.index(place[2]), str(place)))

    def serious_warnings(self) -> list[str]:
        """Those that could change the answer, or that say that the folder does not hold it."""
        found = [*self.folder.warnings, *self.gaps]
        for place in self._places():
            scores, failures = self._scores_and_failures(place)
            found += [f"{_named(place)}: {text}" for text in (*failures, *serious_warnings(scores))]
        return found

    def warnings(self, tables: Tables) -> list[str]:
        """All of them, the serious ones first."""
        found = self.serious_warnings()
        found += [
            f"{_named(place)}: {text}" for place in self._places() for text in self.comparisons[place][1]
        ]
        if len(tables["generalization"]):
            found += generalization_warnings(tables, known=found)
        if "carry_over" in tables:
            found += carry_over_warnings(tables["carry_over"])
        return list(dict.fromkeys([*found, *unmatched(self.battery), *self.behaviour_warnings]))

    def context(self, tables: Tables) -> dict[str, Any]:
        """What a report needs to know besides the tables."""
        battery = self.battery
        return {
            "trials": battery,
            "suspicions": [
                battery.prefix(part) + text for part in battery.parts for text in describe(part).suspicions
            ],
            "models": {job.label: job.problem.definition for job in self.jobs},
            "settings": {job.place[2]: asdict(job.problem.settings) for job in reversed(self.jobs)},
            "factors": {name for job in self.jobs for name in job.problem.settings.design.levels},
            "run": self.folder.run,
            "warnings": self.warnings(tables),
            "serious": self.serious_warnings(),
            "draws": {
                method: [
                    r.draws for i, r in self.results.items() if self.jobs[i].place[2] == method and r.draws
                ]
                for method in METHODS
            },
            "notes": {(*job.place, job.label): self.results[i].notes for i, job in enumerate(self.jobs)},
        }


def _named(place: Place) -> str:
    return ", ".join(part for part in place if part is not None)
