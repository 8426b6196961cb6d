"""The trials that a model leaves unscored of its own accord, by `Trial.score_if`."""

from dataclasses import replace

import numpy as np

from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.nodes import evaluator
from bayes_dl.engine.operations import on_arrays
from bayes_dl.engine.program import SCORE_IF, Program
from bayes_dl.engine.step import trial_columns
from bayes_dl.modelling.runs import LEFT_OUT, Runs


def with_own_scoring(program: Program, runs: Runs) -> Runs:
    """Mark the trials on which the program's condition for scoring fails, if it has one."""
    if SCORE_IF not in dict(program.exports):
        return runs
    trial = unroll(program, runs.layout, False)
    assert trial.scored_if is not None
    columns = trial_columns(program, runs)
    value = evaluator(
        trial.nodes, lambda leaf: leaf[1] if leaf[0] == "constant" else columns[leaf[1]], on_arrays
    )
    left_out = np.broadcast_to(value(trial.scored_if) == 0, runs.row.shape)
    return replace(runs, values={**runs.values, LEFT_OUT: left_out.astype(float)})
