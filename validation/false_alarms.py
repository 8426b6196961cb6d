"""How often the paradigms' checks object to clean simulated studies, and how often they notice a slip.

    python -m validation.false_alarms [STUDIES [TASK ...]]

Each study is played by one of its paradigm's usual models, with a population drawn from the model's prior. It
has 1, 5, 20 or 60 people. Slips are made in the studies of 20 people.
"""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

import bayes_dl as bdl
from bayes_dl.data.reading.conventions import paradigm_issues
from bayes_dl.paradigms import paradigm_names

SIZES = (1, 5, 20, 60)
# Many people of these priors lean towards the wrong answer, so their studies are not clean ones.
NOT_CLEAN = ("two_choice", "detection")
TASKS = (*(name for name in paradigm_names() if name not in NOT_CLEAN), "sgt", "restless", "gain_and_loss")
# Most populations of the prior hardly pump, which leaves nothing to reverse. These pump often.
PUMPERS = {"phi": (2, 0.2), "eta": (-1, 0.5), "gam": (-0.3, 0.3), "tau": (0, 0.3)}

type Slip = Callable[[pd.DataFrame], pd.DataFrame]


def late(*columns: str) -> Slip:
    return lambda rows: rows.assign(**rows.groupby("participant")[list(columns)].shift(fill_value=0))


def swapped(column: str, one: str, other: str, share: float = 1) -> Slip:
    def slip(rows: pd.DataFrame) -> pd.DataFrame:
        some = np.arange(len(rows)) < share * len(rows)
        return rows.assign(
            **{column: rows[column].mask(some, rows[column].replace({one: other, other: one}))}
        )

    return slip


def sides(column: str) -> Slip:
    return lambda rows: rows.assign(
        **{column: np.random.default_rng(0).choice(rows[column].unique(), len(rows))}
    )


def shocks_felt(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(outcome=np.where(rows["outcome"] == rows["choice"], "blue", "orange"))


SLIPS: dict[str, dict[str, Slip]] = {
    **{
        name: {"payoffs late": late("gain", "loss")}
        for name in ("gambling", "bandit", "restless", "reversal")
    },
    "balloons": {"bursts reversed": swapped("explosion", "0", "1")},
    "discounting": {"half reversed": swapped("choice", "sooner", "later", 0.5)},
    "risk": {"half reversed": swapped("gamble", "sure", "gamble", 0.5)},
    "ambiguity": {"half reversed": swapped("choice", "fixed", "lottery", 0.5)},
    "aversive_learning": {"shocks felt": shocks_felt},
    "go_no_go": {"cues swapped": swapped("cue", "1", "2"), "outcomes late": late("outcome")},
    "selection": {"sides": sides("choice"), "rewards late": late("reward")},
    "two_step": {
        "states swapped": swapped("state", "A", "B"),
        "sides": sides("choice1"),
        "rewards late": late("reward"),
    },
}


def main(studies: int, tasks: Sequence[str]) -> None:
    for name in tasks:
        task = bdl.get_task(name)
        models = task.paradigm.usual_models()
        refused: Counter[str] = Counter()
        warned: Counter[str] = Counter()
        slipped: Counter[str] = Counter()
        for seed in range(studies):
            people = SIZES[seed % len(SIZES)]
            trials = bdl.simulate(
                models[seed // len(SIZES) % len(models)], task, n_participants=people, seed=seed
            )
            for issue in paradigm_issues(trials):
                (refused if issue.severity == "error" else warned)[issue.code] += 1
            if people != 20:
                continue
            if name == "balloons":
                trials = bdl.simulate("bart_par4", task, population=PUMPERS, n_participants=people, seed=seed)
            for slip, make in SLIPS.get(name, {}).items():
                found = {
                    issue.severity for issue in paradigm_issues(replace(trials, _frame=make(trials._frame)))
                }
                slipped[f"{slip}: {'refused' if 'error' in found else 'warned' if found else 'missed'}"] += 1
        print(f"{name}: refused {dict(refused)}, warned {dict(warned)}; slips {dict(slipped)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200, sys.argv[2:] or TASKS)
