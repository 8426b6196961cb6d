"""A study from start to end: a new run into a folder, or a new report from the folder's saved fits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bayes_dl import report
from bayes_dl.data.battery import Battery
from bayes_dl.errors import InputError, Issue, Severity, listing, merged
from bayes_dl.evaluation.criteria.comparison import difference
from bayes_dl.evaluation.table_spec import Evaluation
from bayes_dl.evaluation.tables import TABLES
from bayes_dl.inference.fitting import versions
from bayes_dl.inference.progress import progress_bar, say
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.storage import load_trials, save_trials
from bayes_dl.inference.workers import Workers
from bayes_dl.report import Study
from bayes_dl.study.folder import Folder
from bayes_dl.study.jobs import Job
from bayes_dl.study.manifest import Entry, Run
from bayes_dl.study.plan import StudyOptions, advice, columns_used, groups_of, plan, targets_of
from bayes_dl.study.runner import JobRunner
from bayes_dl.study.saved import saved_fit

REPORT_FILE = "report.html"
RESULT_FILES = (*(f"{name}.csv" for name in TABLES), REPORT_FILE)
# These are removed before a run, since it might not replace every one.
REMADE = (*RESULT_FILES, "figures/", "tables/", "methods/")


def run_study(
    folder: Folder,
    battery: Battery,
    options: StudyOptions,
    workers: Workers,
    *,
    simulated: bool,
    introduction: Sequence[str],
    progress: bool,
) -> Study:
    """Plan, fit and report. Nothing is written, and the introduction is not said, until all checks pass."""
    earlier = folder.earlier_run
    planned = plan(battery, options)
    entries = [job.entry() for job in planned]
    jobs = dict(zip(earlier.with_own_files(entries) if earlier else entries, planned, strict=True))
    workers.check()
    trial_files = ["trials.nc", *(f"trials.{number}.nc" for number in range(2, len(battery.parts) + 1))]
    folder.claim([*RESULT_FILES, *trial_files, *(entry.file for entry in jobs)])
    if progress:
        for text in (*introduction, *advice(list(jobs.values()), battery)):
            say(text)

    stale_trials = [name for name in earlier.trials if name not in trial_files] if earlier else []
    folder.clear([*REMADE, *stale_trials])
    fullest = options.fullest
    folder.run = Run(
        seed=next(iter(jobs.values())).problem.settings.seed,
        methods=list(options.by_method),
        thorough=options.thorough,
        by=options.by,
        formula=fullest.formula,
        joint=fullest.joint,
        population=fullest.population,
        spread=fullest.spread,
        simulated=simulated,
        trials=trial_files,
        versions=versions(),
        fits=list(jobs),
        include=list(options.include),
        saved=earlier.saved if earlier else {},
    )
    for name, part in zip(trial_files, battery.parts, strict=True):
        folder.write(name, partial(save_trials, part))
    return _run_and_report(JobRunner(folder, battery, jobs, talk=progress), workers, progress)


def rebuild_study(folder: Folder, workers: Workers, *, progress: bool) -> Study:
    """Make the tables and the report again from the saved fits, without sampling."""
    run = folder.earlier_run
    if run is None:
        raise InputError(f"{folder.path} holds no results of `bayes-dl analyze`.")
    folder.run = run
    battery = Battery(tuple(load_trials(folder.path / name) for name in run.trials))
    cohorts = groups_of(battery, run.by)
    shown = _shown_columns(run)
    jobs = {}
    for entry in run.fits:
        record = saved_fit(folder, entry)
        if isinstance(record, FitRecord):
            cohort = cohorts.get(entry.group, battery)
            _check_same_trials(folder, entry, record.problem, cohort)
            targets = targets_of(record.problem, cohort)
            jobs[entry] = Job(entry.model, entry.group, record.problem, targets, run.thorough, shown)
        elif record is not None:
            jobs[entry] = Job(entry.model, entry.group, record.problem)
    if not any(isinstance(job.problem, Problem) for job in jobs.values()):
        raise InputError(
            f"{folder.path} holds no finished fit yet. Run `bayes-dl analyze` again to finish it."
        )

    folder.claim(RESULT_FILES)
    folder.clear(REMADE)
    runner = JobRunner(folder, battery, jobs, talk=progress, any_version=True)
    absent = [entry.file for entry in run.fits if entry not in jobs]
    if absent:
        text = (
            f"Left out, as they failed, are damaged or are not finished: {listing(absent)}. "
            "Run `bayes-dl analyze` again."
        )
        runner.missing.append(Issue("fits_left_out", Severity.SERIOUS, text))
    return _run_and_report(runner, workers, progress)


def _shown_columns(run: Run) -> tuple[str, ...]:
    return (*columns_used(run.by, run.formula, run.spread), *run.include)


def _check_same_trials(folder: Folder, entry: Entry, problem: Problem, battery: Battery) -> None:
    task = problem.trials.tasks[0]
    part = battery.part_with(task) if task in battery.tasks else battery.parts[0]
    tasks = [task for task in problem.trials.tasks if task in part.tasks]
    found = difference(problem, replace(problem, trials=part.select(task=tasks) if tasks else part))
    if found:
        raise InputError(
            f"{entry.file} and {listing(folder.run.trials)} in {folder.path} are of different data: "
            f"{found}. Run `bayes-dl analyze` again."
        )


def _run_and_report(runner: JobRunner, workers: Workers, progress: bool) -> Study:
    folder = runner.folder

    def write(name: str, content: bytes) -> None:
        folder.write(name, partial(Path.write_bytes, data=content))

    with progress_bar("analyze", progress) as advance:
        runner.run(workers, advance)
        advance("writing the report", 1)
        evaluation = runner.write_tables()
        folder.retry_pending()
        known = folder.issues
        study = _study(runner, evaluation)
        # Charts are drawn on this machine, whose fonts they use. To start workers for them would not pay.
        files = report.render(study, Workers(workers.jobs if runner.has_shared_jobs else 1))
        for name, content in files.items():
            write(name, content)
        folder.retry_pending()
        if folder.issues != known and REPORT_FILE in files:
            # The page must also name the figures and tables that could not be put in place.
            write(REPORT_FILE, report.render(_study(runner, evaluation))[REPORT_FILE])
            folder.retry_pending()
    return study if folder.issues == known else _study(runner, evaluation)


def _study(runner: JobRunner, evaluation: Evaluation) -> Study:
    """Collect what the report and the printed answer need."""
    run = runner.folder.run
    battery = runner.battery
    issues = [*runner.folder.issues, *evaluation.issues]
    for part in battery.parts:
        task = listing(part.tasks) if len(battery.parts) > 1 else None
        issues += [replace(issue, task=task) for issue in part.issues]
    designs = [problem.settings.design for problem in runner.problems]
    draws: dict[str, list[int]] = {}
    warm_ups: dict[str, list[int]] = {}
    for entry, result in runner.results.items():
        if result.warm_up:
            warm_ups.setdefault(entry.method, []).append(result.warm_up)
        if result.draws:
            draws.setdefault(entry.method, []).append(result.draws)
    samplers = {problem.settings.method: problem.settings.sampler for problem in runner.problems}
    return Study(
        tables=evaluation.tables,
        battery=battery,
        models={
            job.label: job.problem.definition
            for job in runner.jobs.values()
            if isinstance(job.problem, Problem)
        },
        issues=merged(issues),
        samplers={method: samplers[method] for method in run.methods if method in samplers},
        priors=runner.problems[0].settings.priors,
        draws=draws,
        warm_ups=warm_ups,
        factors={name for design in designs for name in design.levels},
        covariates=_shown_columns(run),
        seed=run.seed,
        versions=run.versions,
        simulated=run.simulated,
        by=run.by,
        formula=run.formula,
        joint=run.joint,
        population=run.population,
        spread=run.spread,
    )
