"""What `search` finds in simulated studies whose true model is known, and what it costs on real people."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

import bayes_dl as bdl
from bayes_dl.api.search import Search
from benchmarks.measuring import QUIET, Row, data_path, timed

PEOPLE = 60
TRIALS = 100
# The rules of the search were settled on studies with lower seeds.
FIRST_SEED = 100
# Each parameter's latent mean and SD.
LEARNER = {"A": (-0.5, 0.5), "c": (-0.6, 0.3)}
PROSPECT = {"alpha": (0.0, 0.5), "lambda": (-0.8, 0.4), "A": (0.5, 0.5), "c": (-1.1, 0.3)}
# By name: the task, the true parts, and their population.
SIMPLE = {
    "delta rule, reversal": ("reversal", "LINEAR-DEL-TIC", LEARNER),
    "delta rule, bandit": ("gain_and_loss", "LINEAR-DEL-TIC", LEARNER),
    "PVL-decay, IGT": ("igt", "PU-DRI-TIC", PROSPECT),
}
PLANTED = {
    "STICKINESS": ("reversal", "LINEAR-DEL-TIC-STICKINESS", {"stick": (0.5, 0.3)}),
    "ASYMMETRIC": ("reversal", "LINEAR-ASYMMETRIC-TIC", {"Apos": (0.3, 0.5), "Aneg": (-1.0, 0.5)}),
    "FORGETTING": ("gain_and_loss", "LINEAR-DEL-FORGETTING-TIC", {"forget": (-0.5, 0.5)}),
    "NOVELTY": ("gain_and_loss", "LINEAR-DEL-TIC-NOVELTY", {"betaN": (1.0, 0.3)}),
    "HABIT": ("igt", "LINEAR-DEL-TIC-HABIT", {"Ahabit": (-1.5, 0.3), "betaH": (0.6, 0.2)}),
    "SEQUENCE": ("igt", "LINEAR-DEL-TIC-SEQUENCE", {"Aseq": (-0.8, 0.3), "betaT": (0.5, 0.2)}),
    "OUTCOME": ("igt", "LINEAR-DEL-TIC-OUTCOME", {"betaG": (0.5, 0.3)}),
    "LAPSE": ("igt", "LINEAR-DEL-TIC-LAPSE", {"xi": (-0.8, 0.3), "c": (-0.3, 0.3)}),
}


def _searched(task: str, parts: str, population: Mapping[str, Any], seed: int) -> Search:
    model = bdl.get_model({part: part for part in parts.split("-")})
    stated = {name: (LEARNER | dict(population))[name] for name in model.parameters}
    schedule = bdl.get_task(task, n_trials=TRIALS)
    trials = bdl.simulate(model, schedule, population=stated, n_participants=PEOPLE, seed=seed)
    return bdl.search(trials, seed=seed, jobs=1, progress=False)


def _summary(label: str, truth: str, searches: list[Search]) -> Row:
    """Count the winners. One has a false part if it is larger than the true model."""
    size = len(bdl.get_model({part: part for part in truth.split("-")}).parameters)
    winners = [each.model.name for each in searches]
    leaders = pd.concat(each.table for each in searches).dropna(subset="full_log_evidence")
    errors = leaders["log_evidence"] - leaders["full_log_evidence"]
    return {
        "truth": label,
        "studies": len(searches),
        "found exactly": winners.count(truth),
        "with a false part": sum(len(each.model.parameters) > size for each in searches),
        "other winners": ", ".join(name for name in winners if name != truth),
        "screened - full": f"{errors.mean():.1f} (SD {errors.std():.1f}, worst {np.abs(errors).max():.1f})",
    }


def false_parts(studies: int = 8) -> list[Row]:
    """Studies of 60 people from a simple model, searched with the defaults."""
    return [
        _summary(
            label,
            parts,
            [_searched(task, parts, population, seed) for seed in range(FIRST_SEED, FIRST_SEED + studies)],
        )
        for label, (task, parts, population) in SIMPLE.items()
    ]


def planted_parts(studies: int = 1) -> list[Row]:
    """Studies of 60 people from the delta rule with one more part, searched with the defaults."""
    rows = []
    for part, (task, parts, population) in PLANTED.items():
        searches = [
            _searched(task, parts, population, seed) for seed in range(FIRST_SEED, FIRST_SEED + studies)
        ]
        found = sum(part in list(each.parts["part"]) for each in searches)
        rows.append(_summary(f"{part}, {task}", parts, searches) | {"part found": found})
    return rows


def cost_of_search() -> list[Row]:
    """The first 100 people of Steingroever et al. (2015) with 100 trials, searched with the defaults."""
    trials = bdl.read(data_path("steingroever2015"))
    people = [name for name in trials.participants if name.startswith("100_")][:100]
    found, seconds = timed(lambda: bdl.search(trials.select(participant=people), **QUIET))
    return [{"models tried": len(found.table), "parameters": len(found.model.parameters), "CPU s": seconds}]
