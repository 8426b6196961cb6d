"""Run a study's jobs, saving each fit as soon as it ends."""

import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace

from bayes_dl._version import __version__
from bayes_dl.data.battery import Battery
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, Issue, Severity, count
from bayes_dl.evaluation.behaviour import splits_of
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.estimates.groups import grouping, groupings
from bayes_dl.evaluation.headroom.measure import study_headroom
from bayes_dl.evaluation.study import behaviour_tables, compared, completed, together
from bayes_dl.evaluation.table_spec import Evaluation
from bayes_dl.inference.mixture import MIXTURE
from bayes_dl.inference.mixture.record import MixtureProblem, MixtureRecord
from bayes_dl.inference.progress import Report, say
from bayes_dl.inference.record import METHODS, FailedFit, FitRecord, Problem
from bayes_dl.inference.storage import fingerprint
from bayes_dl.inference.workers import Workers
from bayes_dl.study import evaluated
from bayes_dl.study.folder import Folder
from bayes_dl.study.jobs import Job, JobResult, Place, run_job
from bayes_dl.study.manifest import Entry
from bayes_dl.study.plan import unmatched
from bayes_dl.study.saved import SwappedFit, keep_fit, saved_fit

# Each stage reuses the one before: BIC needs the maxima, and a mixture starts from its models' fits.
STAGES = (("mle",), ("individual", "hierarchical"), (MIXTURE,))
# While fits are still to come, the tables of the finished ones are written at most this often.
SECONDS_BETWEEN_TABLES = 60


class JobRunner:
    """Takes a folder's jobs to their results.

    Args:
        jobs: By their entries in the folder, in the order in which the tables list them.
        talk: Whether to say when each job ends.
        any_version: Whether to use fits that another version of bayes_dl saved.
    """

    def __init__(
        self,
        folder: Folder,
        battery: Battery,
        jobs: Mapping[Entry, Job],
        *,
        talk: bool,
        any_version: bool = False,
    ) -> None:
        self.folder = folder
        self.battery = battery
        self.jobs = jobs
        self.results: dict[Entry, JobResult] = {}
        # On fits that are missing from the folder.
        self.missing: list[Issue] = []
        # Whether jobs have gone to the workers, which are then ready for other work.
        self.has_shared_jobs = False
        self._talk = talk
        self._any_version = any_version
        self._comparisons: dict[Place, Evaluation] = {}
        self._behaviour = together(map(self._behaviour_of, battery.parts))
        self._tables_written_at = time.monotonic()

    @property
    def problems(self) -> list[Problem]:
        """Those of the single models."""
        return [job.problem for job in self.jobs.values() if isinstance(job.problem, Problem)]

    def _behaviour_of(self, part: Trials) -> Evaluation:
        """Describe behaviour by the formula's groups and conditions, and by the groups fitted apart."""
        problems = [problem for problem in self.problems if problem.trials.tasks[0] in part.tasks]
        orders = {name: list(members) for problem in problems for name, members in groupings(problem)}
        if self.folder.run.by is not None:
            orders.setdefault(self.folder.run.by, [])
        within = {split.name: split for problem in problems for split in splits_of(problem.definition)}
        groups = [grouping(part, name, order) for name, order in orders.items()]
        times = any(problem.layout.times for problem in problems)
        return behaviour_tables(part, by=[*groups, *within.values()], times=times)

    def run(self, workers: Workers, report: Report) -> None:
        for entry, result in evaluated.recall(self.folder, self.jobs).items():
            if self._accepts(result.version):
                self._note(entry, result)
        for methods in STAGES:
            report("fitting", len(self.results) / len(self.jobs))
            entries = [entry for entry in self.jobs if entry.method in methods and entry not in self.results]
            if len(entries) == 1:
                # One job alone shares out its participants among the workers.
                self._finish(entries[0], run_job(self._prepared(entries[0]), workers, report))
            elif entries:
                self.has_shared_jobs = True
                prepared = map(self._prepared, entries)
                with closing(workers.as_finished(run_job, prepared, len(entries))) as finished:
                    for position, result in finished:
                        self._finish(entries[position], result)
                        done = len(self.results)
                        report(f"{done} of {count(len(self.jobs), 'fit')}", done / len(self.jobs))
        if self.folder.run.thorough:
            self._add_headroom(report)

    def _accepts(self, version: str | None) -> bool:
        return self._any_version or version == __version__

    def _add_headroom(self, report: Report) -> None:
        """Set the hierarchical fits of each place beside a network, which is trained in this process."""
        for place, comparison in self._comparisons.items():
            try:
                headroom = study_headroom(self._scores_at(place), self.folder.run.seed, report)
            except Exception as error:
                # As with a fit, that is no reason to lose the rest of the study.
                text = f"No headroom is given, as it {FailedFit.of(error).issue.text}"
                headroom = Evaluation(
                    {}, [Issue("headroom_skipped", Severity.WARNING, text, task=place.task)]
                )
            self._comparisons[place] = together([comparison, headroom])

    def _prepared(self, entry: Entry) -> Job:
        """Give a job whatever finished work it can reuse."""
        job = self.jobs[entry]
        saved = self._reusable(entry)
        if isinstance(job.problem, MixtureProblem):
            return replace(job, saved=saved, alone={} if saved else self._fitted_alone(job.problem))
        # Workers may finish other jobs meanwhile, so this looks through a copy.
        for other, result in list(self.results.items()):
            is_its_mle = self.jobs[other].place == job.place._replace(method="mle")
            if is_its_mle and other.model == entry.model and result.scores:
                job = replace(job, maxima=result.maxima, mdl=result.scores.criteria.get("mdl"))
        return replace(job, saved=saved)

    def _reusable(self, entry: Entry) -> FitRecord | MixtureRecord | None:
        try:
            record = saved_fit(self.folder, entry)
        except SwappedFit:
            return None
        if record is None or not self._accepts(record.versions["bayes_dl"]):
            return None
        if isinstance(record, FitRecord) and not self.folder.run.thorough:
            # Or a thorough run's extras would appear in the tables of one that did not ask for them.
            return record.without_thorough()
        return record

    def _fitted_alone(self, mixture: MixtureProblem) -> dict[str, FitRecord]:
        """Find the mixture's models that this study has already fitted in the same way."""
        by_fingerprint = {entry.fingerprint: entry for entry in self.jobs}
        found = {}
        for label, problem in mixture.components.items():
            entry = by_fingerprint.get(fingerprint(problem))
            record = None if entry is None else self._reusable(entry)
            if isinstance(record, FitRecord):
                found[label] = record
        return found

    def _finish(self, entry: Entry, result: JobResult) -> None:
        if result.record is not None or result.failure is None:
            try:
                keep_fit(self.folder, entry, result.record)
            except InputError as error:
                text = f"{entry.file} was not saved, though the tables hold its results. {error}"
                self.missing.append(Issue("fit_not_saved", Severity.SERIOUS, text))
        evaluated.keep(self.folder, entry, self.jobs[entry], result)
        self._note(entry, result)

    def _note(self, entry: Entry, result: JobResult) -> None:
        """Count a job as done, and compare the fits of its place if it was the last of them."""
        self.results[entry] = replace(result, record=None)
        place = self.jobs[entry].place
        if self._talk:
            name = str(place) if entry.method == MIXTURE else f"{place}, {entry.model}"
            say(f"[{len(self.results)}/{len(self.jobs)}] {name}: {_state(result)}")
        if all(rival in self.results for rival in self._entries_at(place)):
            self._comparisons[place] = self._compared(place)
            is_due = time.monotonic() - self._tables_written_at >= SECONDS_BETWEEN_TABLES
            if is_due and len(self.results) < len(self.jobs):
                self.write_tables()

    def write_tables(self) -> Evaluation:
        """Write the tables of every finished place. Return them, with all issues but the folder's own."""
        evaluation = self._evaluation()
        for name, table in evaluation.tables.items():
            self.folder.write_table(name, table)
        self._tables_written_at = time.monotonic()
        return evaluation

    def _entries_at(self, place: Place) -> list[Entry]:
        return [entry for entry, job in self.jobs.items() if job.place == place]

    def _scores_at(self, place: Place) -> dict[str, Scores]:
        found = {entry.model: self.results[entry].scores for entry in self._entries_at(place)}
        return {label: scores for label, scores in found.items() if scores}

    def _compared(self, place: Place) -> Evaluation:
        results = [self.results[entry] for entry in self._entries_at(place)]
        failures = [result.failure for result in results if result.failure]
        tables, issues = compared(self._scores_at(place), failures=failures)
        return Evaluation(tables, [replace(issue, task=place.task, method=place.method) for issue in issues])

    def _evaluation(self) -> Evaluation:
        """Gather the tables of every finished place, in the order of the plan, and all the issues."""
        places = dict.fromkeys(job.place for job in self.jobs.values() if job.place in self._comparisons)
        of_fits = {}
        whole = {}
        for place in places:
            own = together(self.results[entry].evaluation for entry in self._entries_at(place))
            of_fits[place] = _in_group(own, place.group)
            whole[place] = together([_in_group(self._comparisons[place], place.group), of_fits[place]])
        summed_up = completed(
            together(whole.values()).tables, together(of_fits.values()).issues, self.battery
        )
        issues = list(self.missing)
        issues += [issue for place in _fullest_first(places) for issue in whole[place].issues]
        issues += [*summed_up.issues, *unmatched(self.battery), *self._behaviour.issues]
        return Evaluation(summed_up.tables | self._behaviour.tables, issues)


def _state(result: JobResult) -> str:
    if result.failure is not None:
        return result.failure.text
    doubtful = any(issue.is_serious for issue in result.evaluation.issues)
    state = "done, with warnings" if doubtful else "done"
    return state if result.record is not None else f"{state} (saved fit kept)"


def _in_group(evaluation: Evaluation, group: str | None) -> Evaluation:
    if group is None:
        return evaluation
    tables = {name: table.assign(group=group) for name, table in evaluation.tables.items()}
    return Evaluation(tables, [replace(issue, group=group) for issue in evaluation.issues])


def _fullest_first(places: Iterable[Place]) -> list[Place]:
    """Order places as the ranking does: the most complete method first."""
    order = [*reversed(METHODS), MIXTURE]
    return sorted(places, key=lambda place: (order.index(place.method), str(place)))
