"""Predictive checks: each deck's share by block, as predicted and as observed."""

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.data.tasks import Task, TaskSource, get_task
from bayes_dl.data.trials import Trials, deck_names, runs_of
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import bind
from bayes_dl.errors import InputError, listing
from bayes_dl.evaluation.behaviour import block_shares
from bayes_dl.evaluation.cohorts import (
    draws_for,
    from_prior,
    repeated,
    rows_for_task,
    simulated_ids,
    whole_number,
)
from bayes_dl.evaluation.playing import in_batches, play
from bayes_dl.evaluation.pointwise import choice_probabilities
from bayes_dl.evaluation.summaries import INTERVAL
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.seeds import settle_seed, stream

BLOCK = 20


def predictive_check(
    source: FitRecord | Definition, target: TaskSource, repeats: int, block: int, seed: int | None
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables `group` and `participants`, and warnings, for a fit or for a model's prior."""
    repeats, block = whole_number("runs", repeats, 2), whole_number("block", block)
    task, warnings = get_task(target), []
    observed = runs_of(target) if isinstance(target, Trials) else None
    if isinstance(source, Definition):
        rng = stream(settle_seed(seed), "predict")
        definition, people = source, simulated_ids(1) if observed is None else list(observed.participants)
        theta = from_prior(source, (repeats, len(people)), rng)
    else:
        rng = stream(
            settle_seed(source.problem.settings.seed if seed is None else seed), "predict", task.name
        )
        covariates = (target if isinstance(target, Trials) else source.problem.trials).covariates
        theta = repeated(draws_for(source, covariates, rng), repeats, rng)[rows_for_task(source, task.name)]
        definition, people, warnings = source.definition, list(covariates.index), list(source.warnings)
    usable = ~np.isnan(theta[0, 0]) & (True if observed is None else observed.lengths > 0)
    if not usable.any():
        raise InputError(
            f"The fit has estimates for none of the participants to predict ({listing(people, 3)})."
        )
    if not usable.all():
        warnings.append(
            f"No prediction for {listing(np.array(people)[~usable])}: no estimates, or no trials."
        )
    kept = np.flatnonzero(usable)
    observed = None if observed is None else observed.take(kept)
    group, each = _predict(
        definition, theta[:, :, kept], task, [people[i] for i in kept], observed, block, rng
    )
    group.attrs["schedule"] = repr(task)
    return {"group": group, "participants": each}, warnings


def _predict(
    definition: Definition,
    theta: Array,
    task: Task,
    participants: list[str],
    observed: Runs | None,
    block: int,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The group's table and the participants', from theta (parameter, repeat, participant).

    Intervals are for a new run, so they hold the noise of choosing as well as that of the parameters. The
    mode "simulated" plays freely; "one step ahead" follows the observed choices and payoffs.
    """
    lengths = np.full(len(participants), task.n_trials) if observed is None else observed.lengths
    reached = np.arange(task.n_trials)[:, None] < lengths
    edges, decks = np.arange(0, lengths.max(), block), np.arange(task.decks)[:, None, None, None]

    def shares(choice: Array) -> Array:
        """(deck, block, repeat, participant) from (trial, repeat, participant)."""
        return block_shares((choice == decks) & reached[:, None], edges)

    free = [shares(play(definition, part, task, rng).choice) for part in in_batches(theta, task)]
    modes = {"simulated": np.concatenate(free, axis=2)}
    actual = np.full((task.decks, len(edges), 1, len(participants)), np.nan)
    if observed is not None:
        choice = np.zeros((task.n_trials, *theta.shape[1:]), dtype=np.int8)
        for i in range(len(participants)):
            chances = choice_probabilities(bind(definition.program, observed.take([i])), theta[:, :, i])
            choice[: chances.shape[1], :, i] = (
                rng.random(chances.shape[1:]) >= chances.cumsum(axis=0)[:-1]
            ).sum(axis=0)
        modes["one step ahead"] = shares(choice)
        picks = observed.choice.T[:, None]
        actual = shares(np.pad(picks, [(0, task.n_trials - len(picks)), (0, 0), (0, 0)]))

    def table(people: list[str], pooled: bool) -> pd.DataFrame:
        index = pd.MultiIndex.from_product(
            [deck_names(task.decks), np.arange(len(edges)) + 1, people],
            names=["deck", "block", "participant"],
        )
        parts = []
        for mode, values in modes.items():
            seen = (
                np.nanmean(actual, axis=3, keepdims=True)
                if pooled and observed is not None
                else actual[..., : len(people)]
            )
            values = np.nanmean(values, axis=3, keepdims=True) if pooled else values
            lower, upper = np.quantile(values, INTERVAL, axis=2)
            columns = {
                "observed": seen[:, :, 0],
                "predicted": values.mean(axis=2),
                "lower": lower,
                "upper": upper,
            }
            parts.append(
                pd.DataFrame({"mode": mode} | {n: v.ravel() for n, v in columns.items()}, index=index)
            )
        frame = pd.concat(parts).reset_index().dropna(subset="predicted")
        return frame[
            ["mode", "participant", "block", "deck", "observed", "predicted", "lower", "upper"]
        ].reset_index(drop=True)

    return table([""], pooled=True).drop(columns="participant"), table(participants, pooled=False)
