"""The paradigms beside gambling: convergence on hBayesDM's example files, and agreement with NUTS."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_dl as bdl
from bayes_dl.data.trials import Trials
from bayes_dl.evaluation.estimates.population import population_table
from bayes_dl.inference.fitting import solve
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.record import FitRecord
from bayes_dl.modelling.card import built_in_cards
from bayes_dl.stats.convergence import mean_error
from benchmarks.measuring import QUIET, SEEDS, Row, timed

LATER_PARADIGMS = (
    "aversive_learning",
    "cambridge_gambling",
    "ambiguity",
    "described_gambles",
    "peer_influence",
    "ultimatum",
    "detection",
    "happiness",
    "prediction",
)


def _example_files() -> pd.Series:
    """By model, under hBayesDM's name."""
    folder = Path(os.environ["BAYES_DL_DATA"]) / "reference"
    reference = pd.concat(pd.read_csv(path) for path in sorted(folder.glob("*tasks_loglik.csv")))
    reference = pd.concat([reference, pd.read_csv(folder / "responses_loglik.csv")])
    return reference.groupby("model", sort=False)["file"].first()


def _example_of_paradigm() -> dict[str, str]:
    """By paradigm, the first of hBayesDM's models that has an example file."""
    return {bdl.get_model(name)._definition.paradigm: name for name in _example_files().index[::-1]}


def _example(name: str) -> Trials:
    path = Path(os.environ["BAYES_DL_DATA"]) / "data/hbayesdm_examples" / _example_files()[name]
    return bdl.read(path, paradigm=bdl.get_model(name)._definition.paradigm)


def _converges(name: str, trials: Trials, seeds: Sequence[int]) -> Row:
    row: Row = {"model": name, "people": len(trials.participants)}
    try:
        fits, seconds = zip(
            *(timed(partial(bdl.fit, trials, name, **QUIET | {"seed": seed})) for seed in seeds), strict=True
        )
    except bdl.InputError as error:
        return row | {"warnings": f"Refused: {error}"}
    populations = pd.concat(fit.population for fit in fits)
    failures = sum(any(issue.code == "not_converged" for issue in fit.issues) for fit in fits)
    return row | {
        "converged": f"{len(fits) - failures} of {len(fits)}",
        "highest R-hat": f"{populations['rhat'].max():.3f}",
        "lowest ESS": round(populations["ess"].min()),
        "most CPU s": round(max(seconds)),
        "warnings": " ".join(dict.fromkeys(text for fit in fits for text in fit.warnings)),
    }


def convergence() -> list[Row]:
    """Default hierarchical fits under five seeds, of hBayesDM's names and the later paradigms' cards."""
    # bandit4arm and banditNarm are one data set, on which their namesakes are one model.
    examples = {name: name for name in _example_files().index if not name.startswith("bandit4arm_")}
    of_paradigm = _example_of_paradigm()
    for card in built_in_cards():
        if card.paradigm in LATER_PARADIGMS:
            examples.setdefault(card.name, of_paradigm[card.paradigm])
    return [_converges(name, _example(example), SEEDS) for name, example in examples.items()]


def _population_draws(name: str, sampler: str) -> FitRecord:
    definition = bdl.get_model(name)._definition
    problem = FitOptions(method="hierarchical", seed=1, sampler=sampler).problem(definition, _example(name))
    return solve(problem, maxima=pd.Series(dtype=float), evidence=False)


def _against_nuts(name: str) -> Row:
    (ours, seconds), (nuts, nuts_seconds) = (
        timed(lambda sampler=sampler: _population_draws(name, sampler)) for sampler in ("marginal", "nuts")
    )
    gaps = np.abs(ours.phi.mean(axis=(1, 2)) - nuts.phi.mean(axis=(1, 2)))
    errors = np.array(
        [np.hypot(mean_error(a), mean_error(b)) for a, b in zip(ours.phi, nuts.phi, strict=True)]
    )
    spreads = ours.phi.std(axis=(1, 2)) / nuts.phi.std(axis=(1, 2))
    return {
        "model": name,
        "quantities": len(gaps),
        "largest gap, in posterior SDs": float((gaps / nuts.phi.std(axis=(1, 2))).max()),
        "in Monte Carlo errors": float((gaps / errors).max()),
        "ratio of SDs": f"{spreads.min():.2f} to {spreads.max():.2f}",
        "lowest ESS": " and ".join(f"{population_table(r, name)['ess'].min():.0f}" for r in (ours, nuts)),
        "CPU s": f"{seconds:.0f} and {nuts_seconds:.0f}",
        "warnings of NUTS": " ".join(nuts.warnings),
    }


def against_nuts() -> list[Row]:
    """The population's posterior on the example files, by the default sampler and by NUTS."""
    return [_against_nuts(name) for name in ("gng_m3", "ts_par7")]
