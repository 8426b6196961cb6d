"""How `igt_best` was found, and how it does on people who had no part in that."""

import time
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import bayes_dl as bdl
from bayes_dl.discovery.people import people_set_aside
from bayes_dl.stats.criteria import error_of_sum
from benchmarks.measuring import Row, real, three_groups

MODELS = ["igt_best", "vse", "vpp", "orl"]
COPIES = ("100_Subj_179", "100_Subj_461")
# The model that the study of the network's lead arrived at, on the people who were not set aside.
START = "SPU AVERAGE TIC EXPLORATION STICKINESS OUTCOME SHIFT SURPRISE CHAIN RUNS ROUNDS NEIGHBOURS"


@cache
def _trials(name: str) -> Any:
    if name == "ahn2014":
        return three_groups()
    if name in ("igt", "sgt"):
        both = real("igt_sgt/igt_sgt.csv")
        return both.select(task=next(task for task in both.tasks if task.lower() == name))
    everyone = real("steingroever2015")
    is_wanted = {"100 trials": True, "95 and 150 trials": False}[name]
    people = [person for person in everyone.participants if person.startswith("100_") == is_wanted]
    return everyone.select(participant=[person for person in people if person not in COPIES])


@cache
def _fit(name: str, model: str) -> Any:
    return bdl.fit(_trials(name), model, seed=1, jobs=1)


def the_search() -> list[Row]:
    """What each of the winner's parts adds on the people searched and set aside, and its recovery."""
    found = bdl.search(_trials("100 trials"), start=START.split(), max_parameters=10, leaders=0, seed=1)
    return [*found.parts.to_dict("records"), *found.recovery.to_dict("records")]


def _shares(rows: pd.DataFrame, sample: str) -> list[Row]:
    found = []
    for model, own in rows.groupby("model", sort=False):
        of_model = (own["elpd"] - own["chance_elpd"]).to_numpy()
        of_network = (own["network_elpd"] - own["chance_elpd"]).to_numpy()
        share = of_model.sum() / of_network.sum()
        found.append(
            {
                "sample": sample,
                "people": len(own),
                "model": model,
                **own[["elpd", "network_elpd", "chance_elpd"]].mean().to_dict(),
                "share": share,
                "share_se": error_of_sum(of_model - share * of_network) / of_network.sum(),
            }
        )
    return found


def shares_set_aside() -> list[Row]:
    """Models and network learn from the other people of the 502, and are scored on those set aside."""
    fits = {model: _fit("100 trials", model) for model in MODELS[:2]}
    started = time.process_time()
    rows = bdl.headroom(fits).participants
    seconds = time.process_time() - started
    runs = fits["vse"].model._definition.runs(_trials("100 trials"))
    is_set_aside = rows["participant"].isin(people_set_aside(runs, 1 / 3, 1))
    shares = [*_shares(rows[is_set_aside], "set aside"), *_shares(rows[~is_set_aside], "searched")]
    return [row | {"cpu_seconds": seconds} for row in shares]


def shares_in_other_studies() -> list[Row]:
    """The same in the runs of other lengths, where the network has only 113 people to learn from."""
    result = bdl.headroom({model: _fit("95 and 150 trials", model) for model in MODELS[:2]})
    return result.table[["model", "elpd", "network_elpd", "share", "share_se", "finding"]].to_dict("records")


def against_published_models() -> list[Row]:
    """The log score of a new person under each model, and the lead of igt_best with its paired error."""
    found = []
    for name in ("ahn2014", "igt", "sgt"):
        fits = {model: _fit(name, model) for model in MODELS}
        scores = {model: fit._record.people["elpd_new_participant"] for model, fit in fits.items()}
        for model, fit in fits.items():
            lead = scores["igt_best"] - scores[model]
            found.append(
                {
                    "data": name,
                    "model": model,
                    "elpd": scores[model].mean(),
                    "lead": lead.mean(),
                    "se": lead.std() / np.sqrt(len(lead)),
                    "serious": " ".join(issue.code for issue in fit.issues if issue.is_serious),
                }
            )
    return found


def two_tests_of_generalization() -> list[Row]:
    """Each task's fits predict the other task one step ahead, and by playing it."""
    found = []
    columns = ["model", "source", "target", "median", "median_others", "n_own_better", "p_sign_test", "msd"]
    for source, target in (("igt", "sgt"), ("sgt", "igt")):
        fits = {model: _fit(source, model) for model in MODELS}
        result = bdl.generalize(fits, _trials(target), g2_joint=False, jobs=1)
        found += result.summary.merge(result.simulation[["model", "msd"]])[columns].to_dict("records")
    return found


def simulated_deck_shares() -> list[Row]:
    """Each model plays the task that it was fitted to. The error is over decks and blocks, in points."""
    found = []
    for name in ("ahn2014", "igt", "sgt"):
        for model in MODELS:
            rows = _fit(name, model).predict(runs=100, seed=1).table.query("mode == 'simulated'")
            shares = 100 * rows.groupby("series")[["observed", "predicted"]].mean()
            found.append(
                {
                    "data": name,
                    "model": model,
                    "rmse": 100 * np.sqrt(np.square(rows["predicted"] - rows["observed"]).mean()),
                    "observed": shares["observed"].round().tolist(),
                    "simulated": shares["predicted"].round().tolist(),
                }
            )
    return found
