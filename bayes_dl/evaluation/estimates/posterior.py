"""A fit's draws for other tools: PyMC, ArviZ, and a tidy table for R."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import free_name, individual_prior, natural
from bayes_dl.errors import InputError, is_whole
from bayes_dl.evaluation.criteria import pointwise
from bayes_dl.evaluation.estimates.effects import Kind, effect_draws
from bayes_dl.evaluation.table_spec import INTERVAL
from bayes_dl.inference.mixture.record import MixtureRecord
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.tree import (
    DRAW,
    by_person,
    labelled,
    labelled_blocks,
    mixture_draws,
    parameter_draws,
    to_tree,
    unlabelled,
)

# Draws times scored choices, of which the log-likelihood takes 8 bytes each; and rows of the tidy table.
MOST_CELLS = 25_000_000
MOST_ROWS = 1_000_000
FEWEST_DRAWS = 100
# A variable that was added by hand is printed if it has at most so many entries.
MOST_PRINTED = 12
TIDY_COLUMNS = ["chain", "iteration", "draw", "variable", "parameter", "task", "participant", "term", "value"]


def graph_tree(record: FitRecord) -> xr.DataTree:
    """The saved tree, with every other free variable of the PyMC graph, which PyMC's functions need."""
    tree = to_tree(record)
    if record.method != "mle":
        others = _latent(record.problem, record.eta, record.phi) | added_draws(record)
        tree["posterior"] = tree["posterior"].to_dataset().assign(others)
    return tree.copy(deep=True)


def _latent(problem: Problem, eta: Array, phi: Array | None) -> dict[str, xr.DataArray]:
    if phi is None:
        return {free_name("eta", problem.definition.parameters): by_person(problem, eta)}
    z = problem.population.standardised(phi.reshape(len(phi), -1), eta.reshape(len(eta), -1, eta.shape[-1]))
    return {free_name("z", problem.definition.parameters): by_person(problem, z.reshape(eta.shape))}


def added_draws(record: FitRecord) -> dict[str, xr.DataArray]:
    """Label the draws of the variables that were added to the graph by hand."""
    if record.added_draws is None:
        return {}
    found = {}
    first = 0
    for name, coords in record.problem.settings.added.items():
        size = math.prod(map(len, coords.values()))
        found[name] = labelled(record.added_draws[first : first + size], dict(coords))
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


def _label(parameter: str, term: str) -> str:
    return f"{parameter}: {term}"


def _coefficients(problem: Problem) -> list[tuple[str, str]]:
    """Name each coefficient by its parameter, and by what it sets against what."""
    design = problem.settings.design.with_tasks(problem.trials.tasks)
    effects = problem.population.effects
    return [(parameter, label) for parameter, term, _ in effects for label in design.column_labels(term)]


def _readable(problem: Problem, draws: xr.Dataset, phi: Array | None) -> xr.Dataset:
    """Spell out the coefficients' labels, and add the draws behind the table of effects."""
    if phi is None:
        return draws
    effects = {_label(effect.parameter, effect.term): effect for effect in effect_draws(problem, phi)}
    levels = {label: effect.natural for label, effect in effects.items() if effect.kind == Kind.LEVEL}
    contrasts = {label: effect for label, effect in effects.items() if effect.kind == Kind.CONTRAST}
    derived = {
        ("group_median", "level"): levels,
        ("contrast", "comparison"): {label: effect.latent for label, effect in contrasts.items()},
        ("median_difference", "main_comparison"): {
            label: effect.natural for label, effect in contrasts.items() if len(effect.columns) == 1
        },
    }
    if labels := [_label(*coefficient) for coefficient in _coefficients(problem)]:
        draws = draws.assign_coords(coefficient=np.array(labels, dtype=object))
    added = problem.settings.added
    taken = {*problem.definition.parameters, *added, *(dim for coords in added.values() for dim in coords)}
    for names, values in derived.items():
        name, dim = (free_name(name, taken) for name in names)
        if values:
            draws[name] = labelled(
                np.stack(list(values.values())), {dim: np.array(list(values), dtype=object)}
            )
    return draws


def _kept(posterior: xr.Dataset, draws: int | None, affordable: int) -> Array:
    """Pick evenly spaced positions in each chain, for at most so many draws in all."""
    chains, length = (posterior.sizes[dim] for dim in DRAW)
    if draws is not None and not (is_whole(draws) and draws >= chains):
        raise InputError(f"draws must be a whole number from {chains} up, not {draws!r}.")
    each = min(length, max(1, int(draws or max(affordable, FEWEST_DRAWS)) // chains))
    return np.arange(each) * length // each


def arviz_tree(record: FitRecord, draws: int | None) -> xr.DataTree:
    if record.method == "mle":
        raise InputError(
            'A maximum likelihood fit has no draws. Fit with method="individual" or "hierarchical".'
        )
    problem = record.problem
    groups = {name: node.to_dataset() for name, node in graph_tree(record).children.items()}
    kept = _kept(groups["posterior"], draws, MOST_CELLS // groups["observed_data"].sizes["scored"])
    groups["posterior"] = _readable(problem, groups["posterior"], record.phi)
    for name in groups.keys() & {"posterior", "sample_stats"}:
        groups[name] = groups[name].isel(draw=kept).assign_coords(draw=np.arange(len(kept)))

    thinned = replace(record, theta=record.theta[:, :, kept])
    rng = stream(problem.settings.seed, "arviz")
    log_likelihood = pointwise.log_likelihood(thinned)
    _break_ties(log_likelihood.to_numpy(), rng)
    size = thinned.theta[0, ..., 0].size
    observed = groups["observed_data"][log_likelihood.name]
    drawn = pointwise.predictive_responses(thinned, rng).reshape(*thinned.theta.shape[1:3], *observed.shape)
    coords = {**log_likelihood.coords, **observed.coords}
    predicted = xr.DataArray(drawn, coords, (*DRAW, *observed.dims), name=observed.name)
    groups |= {
        "log_likelihood": log_likelihood.to_dataset(),
        "posterior_predictive": predicted.to_dataset(),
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
    people = len(problem.trials.participants)
    phi = None
    if problem.settings.method == "hierarchical":
        population = problem.population
        drawn = population.sample_prior(size, rng)
        phi = drawn[:, None]
        eta = population.latent(drawn, rng.standard_normal((population.dim, size, people)))
    else:
        eta = individual_prior(problem.definition).sample(size * people, rng)
    eta = eta.reshape(len(eta), 1, size, people)
    draws = parameter_draws(problem, natural(problem.likelihood.parameters, eta), phi)
    return _readable(problem, draws.assign(_latent(problem, eta, phi)), phi)


def _log_prior(record: FitRecord, kept: Array) -> xr.Dataset:
    """Give the log prior of the top level alone, which is what a check of prior sensitivity scales."""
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


def _terms(record: FitRecord) -> dict[str, tuple[str, str]]:
    """Give the parameter and the term behind each label of a coefficient, an effect or a correlation."""
    if record.phi is None:
        return {}
    problem = record.problem
    population = problem.population
    terms = _coefficients(problem)
    terms += [(effect.parameter, effect.term) for effect in effect_draws(problem, record.phi)]
    terms += [(name, f"[{ends}]") for name, ends in population.pair_labels(problem.trials.tasks)]
    for name, term, _ in population.sigma_effects:
        terms += [(name, label) for label in problem.settings.design.column_labels(term)]
    return {_label(*term): term for term in terms}


def _variables(record: FitRecord) -> xr.Dataset:
    draws = parameter_draws(record.problem, record.theta, record.phi).assign(added_draws(record))
    return _readable(record.problem, draws, record.phi)


def _thinned(posterior: xr.Dataset, draws: int | None, rows_per_draw: int) -> xr.Dataset:
    kept = _kept(posterior, draws, MOST_ROWS // rows_per_draw)
    return posterior.isel(draw=kept).assign_coords(draw=np.arange(len(kept)))


def _rows_per_draw(posterior: xr.Dataset) -> int:
    return sum(variable[0, 0].size for variable in posterior.values())


def _long(variable: xr.DataArray) -> pd.DataFrame:
    return variable.rename("value").to_series().reset_index().assign(variable=variable.name)


def _tidy_rows(record: FitRecord, posterior: xr.Dataset) -> Iterator[pd.DataFrame]:
    terms = _terms(record)
    for name, variable in posterior.items():
        rows = _long(variable)
        others = [dim for dim in variable.dims if dim not in (*DRAW, "parameter", "task", "participant")]
        table = rows.drop(columns=others)
        if name in record.definition.parameters:
            table = table.assign(variable="person", parameter=name)
        elif others and name in record.problem.settings.added:
            table["term"] = rows[others[0]].astype(str).str.cat(rows[others[1:]].astype(str), sep=", ")
        elif others:
            labels = rows[others[0]]
            table["parameter"] = labels.map({label: term[0] for label, term in terms.items()})
            table["term"] = labels.map({label: term[1] for label, term in terms.items()})
        yield table


def _counted_as_in_r(parts: Iterable[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    per_chain = table["draw"].max() + 1
    table["iteration"] = table["draw"] + 1
    table["draw"] = table["chain"] * per_chain + table["iteration"]
    table["chain"] += 1
    return table.reindex(columns=columns)


def tidy_draws(record: FitRecord, draws: int | None) -> pd.DataFrame:
    """Give one row for each draw of each quantity. A maximum likelihood fit has its maxima as its one draw.

    Chains, iterations and draws count from 1, as in R.
    """
    posterior = _variables(record)
    posterior = _thinned(posterior, draws, _rows_per_draw(posterior))
    return _counted_as_in_r(_tidy_rows(record, posterior), TIDY_COLUMNS)


def tidy_mixture_draws(record: MixtureRecord, draws: int | None) -> pd.DataFrame:
    """Give the same for a mixture, with the column `model`: its shares, memberships and populations.

    People's parameters are left out, as a draw of them means something only as far as they follow the model.
    """
    of_mixture = mixture_draws(record)
    populations = {
        label: _variables(own).drop_vars(own.definition.parameters)
        for label, own in record.components.items()
    }
    rows_per_draw = sum(_rows_per_draw(part) for part in (of_mixture, *populations.values()))
    parts = [_long(variable) for variable in _thinned(of_mixture, draws, rows_per_draw).values()]
    for label, posterior in populations.items():
        rows = _tidy_rows(record.components[label], _thinned(posterior, draws, rows_per_draw))
        parts += [table.assign(model=label) for table in rows]
    return _counted_as_in_r(parts, [*TIDY_COLUMNS, "model"])
