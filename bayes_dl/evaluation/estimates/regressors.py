"""What a model computes on each trial, as columns beside the trials: regressors for fMRI and EEG."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import as_input, seconds_of
from bayes_dl.engine.definition import Definition
from bayes_dl.evaluation.criteria.pointwise import thinned
from bayes_dl.evaluation.estimates.groups import used_covariates
from bayes_dl.inference.record import FitRecord
from bayes_dl.modelling.column import TIME
from bayes_dl.modelling.runs import Runs

# Draws times trials that are traced at a time, which bounds the memory.
CELLS = 50_000


def regressors(record: FitRecord) -> pd.DataFrame:
    """Tabulate the trials, with the posterior mean of everything that the model computes on each.

    States and probabilities are those before the choice. A value for each option comes with the chosen
    option's, and any other array comes element by element. A missed trial has only what was known before it.
    """
    table = pd.concat([used_columns(record), model_columns(record)], axis=1)
    return as_input(record.problem.trials, table)


def used_columns(record: FitRecord) -> pd.DataFrame:
    """Tabulate the trials with the columns that the model and its formulas use, and no others."""
    problem = record.problem
    trials = problem.trials
    frame = trials.to_frame().drop(
        columns=trials.covariates.columns.difference(used_covariates(problem).columns)
    )
    named = [*problem.definition.conditions.columns, *problem.settings.design.by_visit]
    columns = {name: trials.column(name) for name in named if name not in frame}
    if TIME in problem.layout.times and TIME not in frame:
        columns[TIME] = seconds_of(trials)
    return frame.assign(**columns)


def model_columns(record: FitRecord) -> pd.DataFrame:
    """Tabulate what the model computes, with a row for each row of the trials."""
    frame = used_columns(record)
    rows_of = frame.groupby(["task", "participant"]).indices
    columns: dict[str, Array] = {}
    for task, runs, theta in record.by_task():
        for i, participant in enumerate(runs.participants):
            rows = rows_of.get((task, participant))
            if rows is None or not record.fitted[i]:
                continue
            run = runs.take([i])
            length = runs.lengths[i]
            played = run.row[0, :length]
            # One step more holds the final state, which trials missed at the very end need.
            longer = run.padded(run.width + 1)
            for name, values, carried in _columns(record.definition, longer, theta[:, :, i]):
                column = columns.setdefault(name, np.full(len(frame), np.nan))
                if carried:
                    column[rows] = values[np.searchsorted(played, rows)]
                # Where a trial has several steps, its last one stands for it, but surprises add up.
                column[played] = values[:length]
                if name == "surprise":
                    column[played] = pd.Series(values[:length]).groupby(played).transform("sum", min_count=1)
    added = pd.DataFrame(columns, index=frame.index)
    return added.rename(columns=lambda name: f"model_{name}" if name in frame else name)


def _columns(definition: Definition, run: Runs, theta: Array) -> Iterator[tuple[str, Array, bool]]:
    """Yield each column's name, its values by step, and whether a missed trial has the next played one's."""
    program = definition.program
    choices = run.layout.choices
    values, probabilities, surprise = _posterior_means(definition, run, theta)
    start = dict(program.start)

    def of_chosen(by_option: Array, column: str) -> Array:
        picks = run.values[column][0].astype(int)
        return np.where(run.responded[0], by_option[picks, np.arange(run.width)], np.nan)

    first = next(iter(choices), None)
    labels = () if first is None else choices[first].labels or ()
    for name, mean in values.items():
        is_by_option = name in start and ("trial", "n_options") in program.leaves[start[name]]
        if first is not None and is_by_option and mean.shape[:-1] == (len(labels),):
            yield name, of_chosen(mean, first), False
            yield from ((f"{name}_{label}", series, True) for label, series in zip(labels, mean, strict=True))
        else:
            for index in np.ndindex(mean.shape[:-1]):
                yield "_".join([name, *(str(i + 1) for i in index)]), mean[index], name in start
    responses = dict(zip(run.layout.responses, program.responses, strict=True))
    for column, mean in probabilities.items():
        prefix = f"{column}_" if len(choices) > 1 else ""
        yield f"{prefix or 'choice_'}probability", of_chosen(mean, column), False
        inputs = program.inputs_of(responses[column])
        from_state_alone = all(kind not in ("column", "condition") for kind, _ in inputs)
        for label, series in zip(choices[column].labels or (), mean, strict=True):
            yield f"{prefix}probability_{label}", series, from_state_alone
    if choices:
        yield "surprise", np.where(run.responded[0], surprise, np.nan), False


def _posterior_means(
    definition: Definition, run: Runs, theta: Array
) -> tuple[dict[str, Array], dict[str, Array], Array]:
    """Average the states and exports, each choice's probabilities, and -ln p of the trial's choices."""
    scorer = definition.scorer(run)
    if run.layout.times:
        # The chance of a timed choice can take a quadrature at each draw.
        theta = thinned(theta)
    draws = theta.shape[1]
    values: dict[str, Array] = {}
    probabilities: dict[str, Array] = {}
    surprise = np.zeros(run.width)
    for part in np.array_split(theta, max(1, min(draws, draws * run.width // CELLS)), axis=1):
        trace = scorer.trace(part)
        for name, value in trace.values.items():
            values[name] = values.get(name, 0) + value.sum(axis=-1) / draws
        for column, options in trace.log_probability.items():
            probabilities[column] = probabilities.get(column, 0) + np.exp(options).sum(axis=-1) / draws
            surprise -= options[run.values[column][0].astype(int), np.arange(run.width)].sum(axis=-1) / draws
    return values, probabilities, surprise
