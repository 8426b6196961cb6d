"""Richer populations: calibration, recovery of memberships, and what they add on real data."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import bayes_dl as bdl
from bayes_dl.engine.latent import natural
from bayes_dl.evaluation.playing import simulated_trials
from bayes_dl.evaluation.recovery_tables import calibration
from bayes_dl.inference.fitting import NO_MAXIMA, solve
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.workers import Workers
from benchmarks.measuring import Row, cpu, real, three_groups

QUIET: dict[str, Any] = {"seed": 1, "jobs": 1, "progress": False}
# Free parameters of `wsls`, visits, and the options of the fit.
LAYOUTS: dict[str, tuple[Any, int, dict[str, Any]]] = {
    "correlated, with a spread": (None, 1, {"population": "correlated", "spread": "~ group"}),
    "group * session, four visits": ({"shift": 0.5}, 4, {"formula": "~ group * session"}),
}


def _ranks(layout: str, seed: int) -> pd.DataFrame:
    priors, visits, options = LAYOUTS[layout]
    rng = np.random.default_rng(seed)
    definition = bdl.get_model("wsls", priors=priors)._definition
    people = pd.DataFrame({"group": ["a", "b"] * 5}).rename(index=str)
    task = bdl.get_task("igt", n_trials=40)
    k = len(definition.parameters)

    def problem_of(eta: Any) -> Any:
        theta = natural(list(definition.parameters.values()), eta)
        frames = []
        for visit in range(visits):
            played = simulated_trials(definition, [theta[visit * k : (visit + 1) * k]], [task], people, rng)
            frames.append(played.to_frame().assign(session=visit + 1))
        trials = bdl.read(pd.concat(frames), scale=1)
        return FitOptions(seed=seed, draws=200, tune=60, **options).problem(definition, trials)

    population = problem_of(np.zeros((k * visits, len(people)))).population
    phi = population.sample_prior(1, rng)
    problem = problem_of(population.latent(phi, rng.standard_normal((population.dim, 1, len(people))))[:, 0])
    draws = solve(problem, maxima=NO_MAXIMA, evidence=False).phi
    assert draws is not None
    ranks = (draws.reshape(len(phi), -1) < phi).mean(axis=1)
    return pd.DataFrame({"model": layout, "quantity": population.labels(problem.trials.tasks), "rank": ranks})


def rich_populations() -> list[Row]:
    """50 simulated cohorts of 10 from each prior, `wsls` on 40 IGT trials a visit."""
    ranks = pd.concat(part for name in LAYOUTS for part in Workers().map(partial(_ranks, name), range(50)))
    return [
        {
            "population": layout,
            "quantities": len(rows),
            "lowest p": f"{rows[['p_location', 'p_spread']].min(axis=None):.3f}",
            "passes": "yes" if rows["passed"].all() else "no",
            "95% coverage": f"{ranks['rank'][ranks['model'] == layout].between(0.025, 0.975).mean():.1%}",
        }
        for layout, rows in calibration(ranks).groupby("model", sort=False)
    ]


def memberships() -> list[Row]:
    """A simulated cohort on 100 IGT trials: 25 follow PU-DRI-TIC, 25 follow `wsls`, and 10 guess."""
    learners = {"alpha": (-0.4, 0.6), "lambda": (-1.1, 0.5), "A": (0.7, 0.6), "c": (-1.0, 0.3)}
    truths: dict[str, tuple[str, int, dict[str, Any]]] = {
        "PU-DRI-TIC": ("pvl_decay", 25, {"population": learners}),
        "wsls": ("wsls", 25, {"population": {"stay": (0.5, 0.4), "shift": (0.5, 0.4)}}),
        "guess": ("wsls", 10, {"parameters": {"stay": 0.25, "shift": 0.75}}),
    }
    task = bdl.get_task("igt", n_trials=100)
    frames = []
    for seed, (label, (model, size, truth)) in enumerate(truths.items()):
        frame = bdl.simulate(model, task, n_participants=size, seed=seed, **truth).to_frame()
        frames.append(frame.filter(regex="^(?!true_)").assign(participant=label + " " + frame["participant"]))
    models = {label: label for label in truths}
    found = bdl.fit_mixture(bdl.read(pd.concat(frames), scale=1), models, **QUIET)
    likeliest = found.membership.sort_values("probability").groupby("participant")["model"].last()
    truth_of = likeliest.index.str.split().str[0]
    return [
        {
            "model": row.model,
            "people": truths[row.model][1],
            "assigned rightly": int(((truth_of == row.model) & (likeliest == row.model)).sum()),
            "share": f"{row.share:.2f} [{row.lower:.2f}, {row.upper:.2f}]",
            "warnings": row.warning,
        }
        for row in found.shares.itertuples()
    ]


def _timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = cpu()
    return work(*arguments, **options, **QUIET), cpu() - start


def real_populations() -> list[Row]:
    """PU-DRI-TIC alone, correlated, and mixed with EU-DEL-TDC and guessing, on the IGT."""
    studies = {
        "ahn2014": three_groups(),
        "igt_sgt": real("igt_sgt/igt_sgt.csv").select(task="igt"),
    }
    rows: list[Row] = []
    for name, trials in studies.items():
        for population in ("independent", "correlated"):
            fit, seconds = _timed(bdl.fit, trials, "pvl_decay", population=population)
            evidence = fit._record.log_evidence
            elpd = fit._record.elpd_new_participant.value
            rows.append(_row(name, population, evidence.value, evidence.mcse, elpd, seconds))
        mixture, seconds = _timed(bdl.fit_mixture, trials, ["ev", "pvl_decay", "guess"])
        own = mixture.evidence.iloc[0]
        rows.append(_row(name, "mixture", own.log_evidence, own.mcse, own.elpd_new_participant, seconds))
    return rows


def _row(data: str, population: str, evidence: float, error: float, elpd: float, seconds: float) -> Row:
    figures = {"log evidence": f"{evidence:.1f}", "error": error, "new participants": f"{elpd:.1f}"}
    return {"data": data, "population": population, **figures, "CPU s": seconds}
