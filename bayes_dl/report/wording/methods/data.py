"""The methods text on the trials, the people, and how both reached the models."""

from collections.abc import Iterator

import pandas as pd

from bayes_dl.data.design import level_labels
from bayes_dl.data.findings import EXCLUDED, EXCLUDED_RUNS
from bayes_dl.data.trials import Trials, on_tasks
from bayes_dl.engine.program import SCORE_IF
from bayes_dl.errors import count, joined
from bayes_dl.report.study import Study
from bayes_dl.report.wording.phrases import capitalised, span


def data_sentences(study: Study) -> Iterator[str]:
    battery = study.battery
    n_played = sum(int(part.paradigm.played_rows(part.to_frame()).sum()) for part in battery.parts)
    n_missed = sum(len(part) for part in battery.parts) - n_played
    people = count(len(battery.participants), "simulated participant" if study.simulated else "participant")
    yield from _exclusions(study)
    yield f"We analysed {count(n_played, 'trial')} of {people}{on_tasks(battery.tasks, joined)}."
    if n_missed:
        # Where there are times, the paragraph on responses says whether omissions were scored.
        skipped = ", which the models skipped" if study.of_choices_alone else ""
        yield f"That leaves out {count(n_missed, 'missed trial')}{skipped}."
    elif study.of_choices_alone:
        yield "Each of these trials had a response."
    yield from _sizes(study)
    scores_all = study.of_choices_alone and not any(
        SCORE_IF in dict(model.traced.exports) for model in study.models.values()
    )
    tasks_by_clause: dict[str, list[str]] = {}
    for task, trials in battery.by_task().items():
        for clause in _handling(trials, scores_all):
            tasks_by_clause.setdefault(clause, []).append(task)
    for clause, tasks in tasks_by_clause.items():
        everywhere = len(tasks) == len(battery.tasks)
        yield f"{capitalised(clause)}." if everywhere else f"In {joined(tasks)}, {clause}."


def _exclusions(study: Study) -> Iterator[str]:
    """Say what the user left out in reading. Of what a file never held, nothing is known here."""
    issues = [issue for part in study.battery.parts for issue in part.issues]
    yield from dict.fromkeys(
        f"We {issue.text[0].lower()}{issue.text[1:]}" for issue in issues if issue.code == "rows_kept"
    )
    for code, what in {EXCLUDED: "", EXCLUDED_RUNS: "one or more runs of "}.items():
        people = {name for issue in issues if issue.code == code for name in issue.participants}
        if people:
            yield f"We excluded {what}{count(len(people), 'participant')}."


def _sizes(study: Study) -> Iterator[str]:
    """Give the size of each task's sample, if not everyone did each, and of the analysis's groups."""
    battery = study.battery
    by_task = {task: len(trials.participants) for task, trials in battery.by_task().items()}
    if min(by_task.values()) < len(battery.participants):
        yield f"Of the participants, {joined(f'{size} did {task}' for task, size in by_task.items())}."
    for name, values in study.people.items():
        if name == study.by or name in study.factors:
            sizes = level_labels(values.dropna()).value_counts(sort=False)
            yield f"By {name}, the sizes were {joined(f'{size} ({level})' for level, size in sizes.items())}."


def _handling(trials: Trials, scores_all: bool) -> Iterator[str]:
    """Say how one task's trials reached the models."""
    paradigm = trials.paradigm
    if any(column.amount for column in paradigm.step_columns().values()):
        yield (
            "payoffs were not rescaled" if trials.scale == 1 else f"payoffs were divided by {trials.scale:g}"
        )
    if not paradigm.scores_first_trial:
        yield "the first trial of each run was not scored"
    elif scores_all:
        yield "every choice was scored"
    yield from _restarts(trials.to_frame())


def _restarts(frame: pd.DataFrame) -> Iterator[str]:
    """Describe where learning starts afresh by the trials themselves, since any column may have marked it."""
    if "afresh" not in frame:
        return
    restarts = _changes(frame, "afresh")
    if not restarts.any():
        return
    if "block" in frame and restarts.equals(_changes(frame, "block")):
        yield "learning started afresh in each block"
        return
    stretches = restarts.groupby(frame["participant"]).sum() + 1
    yield f"each run had {span(stretches)} parts, and learning started afresh in each part"


def _changes(frame: pd.DataFrame, column: str) -> pd.Series:
    """Mark the trials on which a column has another value than on the same run's trial before."""
    codes = pd.Series(pd.factorize(frame[column])[0], frame.index)
    return codes.groupby(frame["participant"]).diff().fillna(0).ne(0)
