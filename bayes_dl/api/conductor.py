"""Run an analysis's jobs, saving each fit and writing each table as soon as it can be."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import pandas as pd

from bayes_dl._version import __version__
from bayes_dl.api.folder import Folder
from bayes_dl.api.planning import fit_file
from bayes_dl.data.check import describe
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, count
from bayes_dl.evaluation import generalization
from bayes_dl.evaluation.comparison import COLUMNS as COMPARISON_COLUMNS
from bayes_dl.evaluation.effects import COLUMNS as EFFECT_COLUMNS
from bayes_dl.evaluation.paper import agreement_table
from bayes_dl.evaluation.pipeline import Job, Outcome, run_job
from bayes_dl.evaluation.study import Tables, behaviour_tables, compared, gather, generalization_warnings
from bayes_dl.evaluation.summaries import POPULATION_COLUMNS
from bayes_dl.evaluation.thorough import without_extras
from bayes_dl.inference.draws import Report
from bayes_dl.inference.progress import say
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
    "curves": [*generalization.KEYS, "trial", "deck", "observed", "simulated"],
    "predictive": [
        "task",
        "method",
        "model",
        "mode",
        "block",
        "deck",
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
    "agreement",
    "behaviour_blocks",
    "behaviour_decks",
    "behaviour_tests",
)


class Conductor:
    def __init__(
        self, folder: Folder, trials: Trials, jobs: Sequence[Job], talk: bool, any_version: bool = False
    ) -> None:
        self.folder, self.trials, self.jobs = folder, trials, jobs
        self.talk, self.any_version = talk, any_version
        self.outcomes: dict[int, Outcome] = {}
        self.contests: dict[Any, tuple[Tables, list[str]]] = {}
        self.behaviour, self.cautions = behaviour_tables(trials, by=folder.run["by"])

    def run(self, workers: Workers, report: Report) -> None:
        # Maximum likelihood goes first: it is quick, and the other methods' BIC reuses its maxima.
        first = [i for i, job in enumerate(self.jobs) if job.problem.settings.method == "mle"]
        for phase in filter(None, (first, [i for i in range(len(self.jobs)) if i not in first])):
            prepared = map(self._prepared, phase)
            report("fitting", len(self.outcomes) / len(self.jobs))
            if len(phase) == 1:
                self._finish(phase[0], run_job(next(prepared), workers, report))
                continue
            with closing(workers.as_finished(run_job, prepared, len(phase))) as results:
                for position, outcome in results:
                    self._finish(phase[position], outcome)
                    done = len(self.outcomes)
                    report(f"{done} of {count(len(self.jobs), 'fit')}", done / len(self.jobs))

    def _prepared(self, index: int) -> Job:
        job = self.jobs[index]
        twins = (
            o
            for i, o in list(self.outcomes.items())
            if (self.jobs[i].label, *self.jobs[i].contest) == (job.label, *job.contest[:2], "mle")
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
        try:
            if record is None or self.folder.write(name, partial(save_record, record)):
                run["saved"][name] = next(
                    entry["fingerprint"] for entry in run["fits"] if entry["file"] == name
                )
        except InputError as error:
            self.cautions.append(str(error))
        self.folder.record()

    def _finish(self, index: int, outcome: Outcome) -> None:
        job = self.jobs[index]
        if outcome.record is not None or not outcome.failure:
            self._keep(fit_file(job), outcome.record)
        self.outcomes[index] = replace(outcome, record=None)
        rivals = [i for i, other in enumerate(self.jobs) if other.contest == job.contest]
        state = outcome.failure or (
            "done, with warnings" if outcome.scores and outcome.scores.warning else "done"
        )
        if self.talk:
            kept = " (saved fit kept)" * (outcome.record is None and not outcome.failure)
            say(f"[{len(self.outcomes)}/{len(self.jobs)}] {_place(job.contest)}, {job.label}: {state}{kept}")
        if all(i in self.outcomes for i in rivals):
            scores = {self.jobs[i].label: s for i in rivals if (s := self.outcomes[i].scores)}
            tables, warnings = compared(scores) if scores else ({}, [])
            failures = [f"{self.jobs[i].label}: {text}" for i in rivals if (text := self.outcomes[i].failure)]
            # These tables share out probabilities, or pick a best model, among the models that are left.
            for name in ("selection", "families", "sensitivity"):
                if failures and len(tables.get(name, ())):
                    tables[name]["warning"] = (
                        tables[name]["warning"] + " Without " + " ".join(failures)
                    ).str.strip()
            self.contests[job.contest] = tables, warnings + failures
            for name, table in self.tables().items():
                self.folder.write_table(name, table)

    def tables(self) -> Tables:
        """Those of every finished contest, in the order of the plan."""
        parts: list[Tables] = []
        for contest in dict.fromkeys(job.contest for job in self.jobs):
            if contest in self.contests:
                own = [self.contests[contest][0]]
                own += [self.outcomes[i].tables for i, job in enumerate(self.jobs) if job.contest == contest]
                labels = {} if contest[0] is None else {"group": contest[0]}
                parts += [{name: table.assign(**labels) for name, table in tables.items()} for tables in own]
        tables = gather(parts)
        for name, columns in CONTRACT.items():
            if name in tables or name not in ONLY_WITH_ROWS:
                table = tables.get(name, pd.DataFrame())
                tables[name] = table.reindex(columns=list(dict.fromkeys([*columns, *table.columns])))
        tables["generalization_summary"] = generalization.summarise(tables["generalization"])
        apart = tables["parameters"]["task"].isin(self.trials.tasks)
        tables["agreement"] = agreement_table(tables["parameters"][apart])
        return {name: t for name, t in (tables | self.behaviour).items() if len(t) or name in CONTRACT}

    def warnings(self, tables: Tables) -> list[str]:
        # The most complete method comes first, as it does in the ranking.
        order = sorted(self.contests, key=lambda contest: (-METHODS.index(contest[2]), str(contest)))
        found = [f"{_place(contest)}: {text}" for contest in order for text in self.contests[contest][1]]
        if len(tables["generalization"]):
            found += generalization_warnings(tables, known=found)
        return list(dict.fromkeys([*found, *self.cautions]))

    def context(self, tables: Tables) -> dict[str, Any]:
        """What a report needs to know besides the tables."""
        description = describe(self.trials)
        return {
            "trials": self.trials,
            "suspicions": description.suspicions,
            "models": {job.label: job.problem.definition for job in self.jobs},
            "settings": {job.contest[2]: asdict(job.problem.settings) for job in reversed(self.jobs)},
            "run": self.folder.run,
            "warnings": self.warnings(tables),
            "notes": {(*job.contest, job.label): self.outcomes[i].notes for i, job in enumerate(self.jobs)},
        }


def _place(contest: tuple[str | None, str, str]) -> str:
    return ", ".join(part for part in contest if part is not None)
