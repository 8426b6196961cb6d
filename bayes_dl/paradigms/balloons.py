"""The balloon task (BART). A row is a balloon, but each chance to pump is a choice, and so a step.

The picture is adjusted pumps: the mean over the balloons that did not burst. In the models, n counts the
pumps and m the bursts of earlier balloons, and l is this opportunity to pump.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from bayes_dl.authoring import (
    NO,
    YES,
    Agent,
    Array,
    Column,
    Conventions,
    Expression,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Player,
    Runs,
    Severity,
    Summary,
    Task,
    Trial,
    UnknownSchedule,
    Values,
    if_missed,
    key,
    means_by_level,
    pt,
    seen_runs,
    towards,
)

# The limit of the balloons is estimated only from at least so many bursts.
FEWEST_BURSTS = 10
# Each pump is a step of the likelihood. The standard balloon takes at most 128.
MAX_PUMPS = 512


class BalloonFiles(Conventions):
    """How files of the balloon task are written."""

    names = {
        "pumps": "npumps numpumps pumpcount numberofpumps",
        "explosion": "explode exploded burst pop popped",
    }
    codes = {"explosion": (NO, YES)}
    telltale_names = "n?pumps|explosion|exploded|popped"

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            pumps = part.values["pumps"]
            part.refuse(
                part.played & ((pumps != np.floor(pumps)) | (pumps > MAX_PUMPS)),
                "pumps",
                f"is not a whole number of pumps from 0 to {MAX_PUMPS}. {if_missed('CODE')}",
            )
            burst = part.values["explosion"] == 1
            part.refuse(
                burst & (pumps == 0), "pumps", "pumps cannot burst a balloon. Count the one that burst it."
            )
            if (
                re.search("cash|collect|bank", key(part.name("explosion")))
                and "explosion" not in self.options
            ):
                part.sheet.warn(
                    "cashed",
                    f"In {part.name('explosion')!r}, 1 is read as a burst. If it means cashing in, "
                    "give options={'explosion': [1, 0]} (--options explosion=1,0).",
                )


class Balloons(Paradigm):
    conventions = BalloonFiles
    model_folder = "balloons"

    def step_columns(self) -> dict[str, Column]:
        shown = {name: column for name, column in self.columns.items() if column.kind == "shown"}
        step = {"opportunity": Column("shown"), "pump": Column("choice", ("stop", "pump"))}
        return shown | step | {"burst": Column("outcome", ("0", "1"))}

    def to_steps(self, rows: pd.DataFrame) -> pd.DataFrame:
        steps = rows.loc[rows.index.repeat((rows["pumps"] + 1 - rows["explosion"]).astype(int))]
        opportunity = steps.groupby(level=0).cumcount().to_numpy() + 1
        pumps = steps["pumps"].to_numpy()
        burst = (opportunity == pumps) & (steps["explosion"].to_numpy() == 1)
        return steps.assign(opportunity=opportunity, pump=opportunity <= pumps, burst=burst)

    def to_rows(self, steps: pd.DataFrame) -> pd.DataFrame:
        last = steps[(steps["pump"] == 0) | (steps["burst"] == 1)]
        return last.assign(pumps=last["opportunity"] - 1 + last["pump"], explosion=last["burst"])

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        part = np.where(runs.played, runs.trial_index // block, -1)
        pumps = runs.values["opportunity"] - 1
        stopped = runs.played & (chosen["pump"] == 0)
        return means_by_level("adjusted pumps", pumps, stopped, part, range(1, part.max() + 2))

    def check(self, trials: Observed) -> Iterator[Issue]:
        frame = trials.to_frame()
        if frame["explosion"].nunique() < 2:
            text = "Either no balloon burst, or all did. Check the column of explosions."
            yield Issue("bursts_constant", Severity.WARNING, text)
        steps = frame.groupby(["participant", "task"])["pumps"].diff().dropna()
        if len(steps) >= 20 and (steps == 1).mean() > 0.6:
            text = (
                "The pumps mostly rise by 1. If each row is a pump, keep only the last row of each balloon."
            )
            yield Issue("row_per_pump", Severity.WARNING, text)

    def tasks(self) -> list[Task]:
        return [_task(PARADIGM, "balloons", 30, 128)]

    def infer_task(self, trials: Observed) -> Task:
        """A balloon bursts on a given pump with chance 1 / N, and survives n pumps with chance 1 - n / N."""
        rows = trials.to_frame().dropna(subset="pumps")
        burst = (rows["explosion"] == "1").to_numpy()
        pumps = rows["pumps"].to_numpy()
        name = trials.tasks[0]
        if burst.sum() < FEWEST_BURSTS:
            raise UnknownSchedule(f"The schedule of {name} cannot be inferred from {burst.sum()} bursts.")
        limits = np.arange(int((pumps + ~burst).max()), 2 * int(pumps.sum() / burst.sum() + pumps.max()) + 2)
        survived, times = np.unique(pumps[~burst], return_counts=True)
        loglik = np.log1p(-survived / limits[:, None]) @ times - burst.sum() * np.log(limits)
        balloons = max(2, int(seen_runs(trials).n_trials.max()))
        remark = ", a shape that is assumed and a limit that is estimated from the data"
        paradigm = self if self.columns == PARADIGM.columns else PARADIGM
        return _task(paradigm, name, balloons, int(limits[loglik.argmax()]), remark)


PARADIGM = Balloons(
    "balloons",
    {"pumps": Column("choice"), "explosion": Paradigm.outcome(["0", "1"])},
    picture=Picture("Mean pumps, if not burst", block=10, one_step=False),
)


def _task(paradigm: Paradigm, name: str, balloons: int, limit: int, remark: str = "") -> Task:
    """Each balloon bursts at a pump that is equally likely to be any up to the limit."""
    return paradigm.task(
        partial(_inflate, limit),
        name=name,
        n_trials=balloons,
        description=f"the bursting pump is uniform from 1 to {limit}{remark}",
        steps_per_trial=limit,
    )


def _inflate(limit: int, player: Player, rng: np.random.Generator) -> None:
    opportunity = np.ones(player.size)
    while player.playing.any():
        pump = player.choose("pump", opportunity=opportunity)
        burst = (pump == 1) & (rng.random(player.size) < 1 / (limit + 1 - opportunity))
        ended = burst | (pump == 0)
        player.finish(burst=burst, ends_trial=ended)
        opportunity = np.where(ended, 1, opportunity + 1)


class _Pumper(Agent):
    def log_odds(
        self, p: Values, pumps: Expression, bursts: Expression, opportunity: Expression
    ) -> Expression:
        raise NotImplementedError

    def start(self, p: Values) -> Values:
        return {"earlier_pumps": 0.0, "earlier_bursts": 0.0}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        pumps = state["earlier_pumps"]
        bursts = state["earlier_bursts"]
        opportunity = trial.observe("opportunity")
        pump = trial.choose("pump", logits=[0, self.log_odds(p, pumps, bursts, opportunity)])
        burst = trial.observe("burst")
        on_this_balloon = pt.switch(pump, burst * opportunity, opportunity - 1)
        return {"earlier_pumps": pumps + on_this_balloon, "earlier_bursts": bursts + burst}


class TargetPumps(_Pumper):
    """Pump up to a target (Wallsten, Pleskac & Lejuez 2005, as recast by Park et al. 2021).

    A pump is believed safe with chance q = (phi + eta (n - m)) / (1 + eta n), and the log-odds of pumping
    are tau (-gam / ln q - l).
    """

    title = "a target number of pumps"
    parameters = {
        "phi": Parameter("prior belief that a pump is safe", (0, 1), mu=(2, 1), hbayesdm={"mu": (0, 1)}),
        "eta": Parameter("rate of updating that belief", scale=0.01, link="log"),
        "gam": Parameter("risk taking", link="log"),
        "tau": Parameter("inverse temperature", scale=0.2, link="log"),
    }

    def log_odds(
        self, p: Values, pumps: Expression, bursts: Expression, opportunity: Expression
    ) -> Expression:
        safe = (p["phi"] + p["eta"] * (pumps - bursts)) / (1 + p["eta"] * pumps)
        # A belief of exactly 0 or 1 has no target.
        return p["tau"] * (-p["gam"] / pt.log(pt.clip(safe, 1e-300, 1 - 1e-15)) - opportunity)


class MeanVariance(_Pumper):
    """Exponentially weighted mean-variance (Park et al. 2021).

    A burst is believed to have chance b = phi + (1 - exp(-eta n)) (m / n - phi). With y = lambda (l - 1),
    the log-odds of pumping are tau [1 - b - b y + rho b (1 - b) (1 + y)^2].
    """

    title = "mean and variance of the next pump"
    parameters = {
        "phi": Parameter("prior belief that a pump bursts", (0, 1), mu=(-2, 1), hbayesdm={"mu": (0, 1)}),
        "eta": Parameter("rate of updating that belief", (0, 1), mu=(-2, 1), hbayesdm={"mu": (0, 1)}),
        "rho": Parameter("preference for risk", (-0.5, 0.5)),
        "tau": Parameter("inverse temperature", scale=5, link="log"),
        "lambda": Parameter("loss aversion", link="log"),
    }

    def log_odds(
        self, p: Values, pumps: Expression, bursts: Expression, opportunity: Expression
    ) -> Expression:
        burst = towards(p["phi"], bursts / pt.maximum(pumps, 1), 1 - pt.exp(-p["eta"] * pumps))
        at_stake = p["lambda"] * (opportunity - 1)
        variance = burst * (1 - burst) * (1 + at_stake) ** 2
        return p["tau"] * (1 - burst - burst * at_stake + p["rho"] * variance)
