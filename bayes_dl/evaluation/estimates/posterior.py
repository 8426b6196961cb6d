"""A fit's draws for other tools: PyMC, ArviZ, and a tidy table for R."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import free_name, individual_prior, natural
from bayes_dl.errors import InputError
from bayes_dl.evaluation.criteria import pointwise
from bayes_dl.evaluation.estimates.effects import coefficient_labels, effect_draws
from bayes_dl.evaluation.estimates.summaries import INTERVAL
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.tree import (
    DRAW,
    by_person,
    labelled,
    labelled_blocks,
    parameter_draws,
    to_tree,
    unlabelled,
)

# Draws times scored choices, of which the log-likelihood takes 8 bytes each; and rows of the tidy table.
MOST_CELLS, MOST_ROWS = 25_000_000, 1_000_000
FEWEST_DRAWS, MOST_PRINTED = 100, 12
TIDY_COLUMNS = ["chain", "iteration", "draw", "variable", "parameter", "task", "participant", "term", "value"]


def graph_tree(record: FitRecord) -> xr.DataTree:
    """The saved tree, with every other free variable of the PyMC graph, which PyMC's functions need."""
    tree = to_tree(record)
    if record.method != "mle":
        tree["posterior"] = (
            tree["posterior"]
            .to_dataset()
            .assign(_latent(record.problem, record.eta, record.phi) | added_draws(record))
        )
    return tree.copy(deep=True)


def _latent(problem: Problem, eta: Array, phi: Array | None) -> dict[str, xr.DataArray]:
    if phi is None:
        return {free_name("eta", problem.definition.parameters): by_person(problem, eta)}
    z = problem.population.standardised(phi.reshape(len(phi), -1), eta.reshape(len(eta), -1, eta.shape[-1]))
    return {free_name("z", problem.definition.parameters): by_person(problem, z.reshape(eta.shape))}


def added_draws(record: FitRecord) -> dict[str, xr.DataArray]:
    """Of the variables that were added to the graph by hand."""
    found, first = {}, 0
    for name, coords in record.problem.settings.added.items():
        size = math.prod(map(len, coords.values()))
        found[name] = labelled(record.extras["added_draws"][first : first + size], dict(coords))
        first += size
    return found


def added_table(record: FitRecord) -> pd.DataFrame:
    """The mean and 95% interval of each added variable that is short enough to print."""
    rows = []
    for name, variable in added_draws(record).items():
        places = list(itertools.product(*record.problem.settings.added[name].values()))
        for place, draws in zip(places, unlabelled(variable), strict=True):
            if len(places) <= MOST_PRINTED:
                label = f"{name}[{', '.join(map(str, place))}]" if place else name
                rows.append([label, draws.mean(), *np.quantile(draws, INTERVAL)])
    return pd.DataFrame(rows, columns=["added", "mean", "lower", "upper"])


def _readable(problem: Problem, draws: xr.Dataset, phi: Array | None) -> xr.Dataset:
    """With the coefficients' labels spelt out, and the draws behind the table of effects."""
    if phi is None or not problem.population.effects:
        return draws
    effects = list(effect_draws(problem, phi))
    levels = {f"{e.parameter}: {e.term}": e.natural for e in effects if e.kind == "level"}
    contrasts = {f"{e.parameter}: {e.term}": e for e in effects if e.kind == "contrast"}
    on_natural_scale = {label: e.natural for label, e in contrasts.items() if not np.isnan(e.natural).any()}
    derived = {
        ("group_median", "level"): levels,
        ("contrast", "comparison"): {label: e.latent for label, e in contrasts.items()},
        ("median_difference", "main_comparison"): on_natural_scale,
    }
    draws = draws.assign_coords(coefficient=np.array(coefficient_labels(problem), dtype=object))
    added = problem.settings.added
    taken = {*problem.definition.parameters, *added, *(dim for coords in added.values() for dim in coords)}
    for names, values in derived.items():
        name, dim = (free_name(name, taken) for name in names)
        if values:
            draws[name] = labelled(
                np.stack(list(values.values())), {dim: np.array(list(values), dtype=object)}
            )
    return draws


def _need_draws(record: FitRecord) -> None:
    if record.method == "mle":
        raise InputError(
            'A maximum likelihood fit has no draws. Fit with method="individual" or "hierarchical".'
        )


def _kept(record: FitRecord, draws: int | None, affordable: int) -> Array:
    """Evenly spaced positions in each chain, for at most so many draws in all."""
    chains, length = record.theta.shape[1:3]
    if draws is not None and not (isinstance(draws, int | np.integer) and draws >= chains):
        raise InputError(f"draws must be a whole number from {chains} up, not {draws!r}.")
    each = min(length, max(1, (draws or max(affordable, FEWEST_DRAWS)) // chains))
    return np.arange(each) * length // each


def arviz_tree(record: FitRecord, draws: int | None) -> xr.DataTree:
    _need_draws(record)
    problem = record.problem
    groups = {name: node.to_dataset() for name, node in graph_tree(record).children.items()}
    kept = _kept(record, draws, MOST_CELLS // groups["observed_data"].sizes["scored"])
    groups["posterior"] = _readable(problem, groups["posterior"], record.phi)
    for name in groups.keys() & {"posterior", "sample_stats"}:
        groups[name] = groups[name].isel(draw=kept).assign_coords(draw=np.arange(len(kept)))

    thinned, rng = replace(record, theta=record.theta[:, :, kept]), stream(problem.settings.seed, "arviz")
    log_likelihood = pointwise.log_likelihood(thinned)
    _break_ties(log_likelihood.to_numpy(), rng)
    size = thinned.theta[0, ..., 0].size
    predicted = pointwise.predictive_choices(thinned, np.arange(size), rng).reshape(log_likelihood.shape)
    groups |= {
        "log_likelihood": log_likelihood.to_dataset(),
        "posterior_predictive": log_likelihood.copy(deep=False, data=predicted).to_dataset(),
        "prior": _prior(problem, size, rng),
        "log_prior": _log_prior(record, kept),
    }
    if "coefficient" in groups["log_prior"].dims:
        groups["log_prior"]["coefficient"] = groups["posterior"]["coefficient"]
    return xr.DataTree.from_dict(groups)


def _break_ties(values: Array, rng: np.random.Generator) -> None:
    """ArviZ's LOO refuses a choice whose lowest log-likelihoods are tied, as when no parameter bears on it.

    Those get noise under 1e-9, which moves no figure that anyone reports.
    """
    flat = values.reshape(-1, values.shape[-1])
    tied = np.flatnonzero((flat <= flat.min(axis=0) + 1e-12).mean(axis=0) > 0.02)
    flat[:, tied] -= 1e-9 * rng.random((len(flat), len(tied)))


def _prior(problem: Problem, size: int, rng: np.random.Generator) -> xr.Dataset:
    people, phi = len(problem.trials.participants), None
    if problem.settings.method == "hierarchical":
        population = problem.population
        drawn = population.sample_prior(size, rng)
        phi, eta = (
            drawn[:, None],
            population.latent(drawn, rng.standard_normal((population.dim, size, people))),
        )
    else:
        eta = individual_prior(problem.definition).sample(size * people, rng)
    eta = eta.reshape(len(eta), 1, size, people)
    draws = parameter_draws(problem, natural(problem.likelihood.parameters, eta), phi)
    return _readable(problem, draws.assign(_latent(problem, eta, phi)), phi)


def _log_prior(record: FitRecord, kept: Array) -> xr.Dataset:
    """Of the top level alone, since that is what a check of prior sensitivity should scale."""
    problem = record.problem
    if record.phi is None:
        eta = record.eta[:, :, kept]
        terms = individual_prior(problem.definition).terms(eta.reshape(len(eta), -1)).reshape(eta.shape)
        return xr.Dataset(
            {free_name("eta", problem.definition.parameters): by_person(problem, np.nan_to_num(terms))}
        )
    population = problem.population
    values = np.concatenate(list(population.values(record.phi[:, :, kept]).values()))
    terms = population.prior.terms(values.reshape(len(values), -1)).reshape(values.shape)
    return xr.Dataset(
        labelled_blocks(problem, {name: terms[at] for name, at in population.entries_of.items()})
    )


def tidy_draws(record: FitRecord, draws: int | None) -> pd.DataFrame:
    """One row for each draw of each quantity. Chains, iterations and draws count from 1, as in R."""
    problem, parameters = record.problem, record.definition.parameters
    _need_draws(record)
    posterior = parameter_draws(problem, record.theta, record.phi).assign(added_draws(record))
    posterior = _readable(problem, posterior, record.phi)
    per_draw = sum(variable[0, 0].size for variable in posterior.values())
    kept = _kept(record, draws, MOST_ROWS // per_draw)
    posterior = posterior.isel(draw=kept).assign_coords(draw=np.arange(len(kept)))
    tables = []
    for name, variable in posterior.items():
        rows = variable.rename("value").to_series().reset_index()
        others = [dim for dim in variable.dims if dim not in (*DRAW, "parameter", "task", "participant")]
        table = rows.drop(columns=others).assign(variable=name)
        if name in parameters:
            table = table.assign(variable="person", parameter=name)
        elif others and name not in problem.settings.added:
            table[["parameter", "term"]] = rows[others[0]].str.split(": ", n=1, expand=True)
        elif others:
            table["term"] = rows[others[0]].astype(str).str.cat(rows[others[1:]].astype(str), sep=", ")
        tables.append(table)
    table = pd.concat(tables, ignore_index=True)
    counts = {"chain": table["chain"] + 1, "iteration": table["draw"] + 1}
    return table.assign(**counts, draw=table["chain"] * len(kept) + table["draw"] + 1).reindex(
        columns=TIDY_COLUMNS
    )
