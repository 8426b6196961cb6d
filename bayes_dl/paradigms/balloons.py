"""The balloon task (BART). A row is a balloon, but each chance to pump is a choice, and so a step.

The picture is adjusted pumps: the mean over the balloons that did not burst. In the models, n counts the
pumps and m the bursts of earlier balloons, and l is this opportunity to pump.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from bayes_dl.authoring import (
    NO,
    YES,
    Agent,
    Array,
    Column,
    Conventions,
    Expression,
    InputError,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Player,
    Runs,
    Severity,
    Sheet,
    Summary,
    Task,
    Trial,
    UnknownSchedule,
    Values,
    association,
    changes_in,
    code_of,
    column_option,
    count,
    derive_option,
    each,
    if_missed,
    in_expression,
    key,
    listing,
    means_by_level,
    pt,
    rows_option,
    seen_runs,
    towards,
    verdict_on_z,
    with_columns,
    with_only,
)

# The limit of the balloons is estimated only from at least so many bursts.
FEWEST_BURSTS = 10
# Each pump is a step of the likelihood. The standard balloon takes at most 128.
MAX_PUMPS = 512
# What a file with a row for each key press calls the three things that can happen.
_ACTIONS = {
    "pump": re.compile("pump(ed)?|inflated?|accept"),
    "stop": re.compile("bank(ed)?|cash(ed)?(in|out)?|collect(ed)?|stop(ped)?|save"),
    "burst": re.compile("bang|burst|pop(ped)?|exploded?|explosion|boom"),
}
# A column with more values than this does not name kinds of balloon.
MOST_KINDS = 5
# A usual code for a missed trial, which is also a possible number of pumps; and how far its neighbours reach.
CODE = 99
NEAR = 20
_OTHER_WAY = "options={'explosion': [1, 0]} (--options explosion=1,0)"


class BalloonFiles(Conventions):
    """How files of the balloon task are written."""

    names = {
        "pumps": "npumps numpumps pumpcount numberofpumps",
        "explosion": "explode exploded burst pop popped",
    }
    codes = {"explosion": (NO, YES)}
    telltale_names = "n?pumps|explosion|exploded|popped"

    def reshape(self, sheet: Sheet) -> Sheet:
        """Turn a row for each pump into one for each balloon."""
        if len(sheet.cells) < 2:
            return sheet
        found = self.naming.candidates(sheet.header)
        starts = changes_in(sheet, self.naming, "participant", "task", "session", "block")
        numbered_starts = starts | changes_in(sheet, self.naming, "trial")
        # A trial column may count the balloons, or the rows.
        counts_balloons = "trial" in found and numbered_starts.mean() < 0.8
        if "pumps" in found:
            pumps = pd.to_numeric(sheet.cells[:, found["pumps"][0]], errors="coerce")
            rises = np.diff(pumps.astype(float))[~numbered_starts[1:]]
            if not counts_balloons or not np.isin(rises, (0, 1)).all() or rises.mean() < 0.5:
                return sheet
            sheet.note("There is a row for each pump, so the last row of each balloon is taken.")
            return with_only(sheet, np.flatnonzero(np.r_[numbered_starts[1:], True]), self.naming)
        for name, cells in zip(sheet.header, sheet.cells.T, strict=True):
            action = each(_action_of, cells, object)
            if {"pump", "stop"} <= set(action) and (action == "")[cells != ""].mean() < 0.5:
                return self._counted(sheet, name, action, numbered_starts if counts_balloons else starts)
        return sheet

    def _counted(self, sheet: Sheet, name: str, action: Array, starts: Array) -> Sheet:
        """Count each balloon's pumps in a column of actions. One that is never ended is a missed trial."""
        ended = np.isin(action, ["stop", "burst"])
        rows = np.flatnonzero(action != "")
        balloon = (starts | np.r_[False, ended[:-1]]).cumsum()[rows]
        last = pd.Series(rows).groupby(balloon).last().to_numpy()
        # The last balloon may have been cut short by the end of the run.
        whole = rows[balloon < balloon[-1]]
        _check_one_kind(sheet, whole, ended[whole])
        pumps = pd.Series(action[rows] == "pump").groupby(balloon).sum().to_numpy()
        burst = action[last] == "burst"
        # No balloon bursts unpumped, so such a burst shows that its row stands for the last pump.
        burst_is_pump = bool((burst & (pumps == 0)).any())
        pumps = pumps + burst * burst_is_pump
        meaning = "counts as a pump" if burst_is_pump else "is taken to follow that of the last pump"
        sheet.note(
            f"There is a row for each action in {name!r}, so the pumps of each balloon are counted. The row "
            f"of a burst {meaning}."
        )
        columns = {"pumps": np.where(ended[last], pumps.astype(str), "")}
        if "explosion" not in self.naming.candidates(sheet.header):
            if not burst.any():
                raise InputError(
                    f"{sheet.name} has a row for each pump, but {name!r} marks no burst. Write 'burst' on "
                    "the last row of a balloon that did, or give each balloon one row."
                )
            columns["explosion"] = burst.astype(int).astype(str)
        return with_columns(with_only(sheet, last, self.naming), columns)

    def no_column(self, sheet: Sheet, role: str, what: str = "", otherwise: str = "") -> InputError:
        if role == "pumps":
            action = derive_option("action", "'pump' if EVENT == 1 else 'cash' if EVENT == 2 else 'burst'")
            otherwise = (
                ". If there is a row for each pump, keep one row for each action with rows= (--rows), and "
                f"call the actions pump, cash and burst, as with {action}"
            )
        return super().no_column(sheet, role, what, otherwise)

    def advice_on_labels(self, role: str, codes: Counter[Any]) -> str:
        if len(codes) > 4 and 0 in codes:
            return f"If it holds what each balloon earned, give {derive_option('explosion', 'COLUMN == 0')}."
        return ""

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
                burst & (pumps == 0),
                "pumps",
                f"pumps cannot burst a balloon. Count the one that burst it, or if 1 means "
                f"cashing in, give {_OTHER_WAY}.",
            )
            if (
                re.search("cash|collect|bank", key(part.name("explosion")))
                and "explosion" not in self.options
            ):
                part.sheet.warn(
                    "burst_or_cashed",
                    f"In {part.name('explosion')!r}, 1 is read as a burst. If it means cashing in, "
                    f"give {_OTHER_WAY}.",
                )


def _action_of(text: str) -> str:
    return next((action for action, words in _ACTIONS.items() if words.fullmatch(key(text))), "")


def _check_one_kind(sheet: Sheet, rows: Array, ended: Array) -> None:
    """Control balloons neither burst nor are cashed in, so their pumps would go to the next real one."""
    for name, cells in zip(sheet.header, sheet.cells[rows].T, strict=True):
        pumped = set(cells[~ended])
        finished = set(cells[ended])
        are_words = all(isinstance(code_of(text), str) and code_of(text) for text in pumped)
        if not finished or not finished < pumped or len(pumped) > MOST_KINDS or not are_words:
            continue
        kind = min(pumped - finished)
        # A kind lasts for several pumps, unlike a mark on the first of them.
        if ((cells[1:] == kind) & (cells[:-1] == kind)).any():
            sheet.contradict(
                "control_balloons",
                f"Where {name!r} is {kind!r}, no balloon bursts or is cashed in, so those pumps would count "
                "for the next balloon. If they are of control balloons, leave them out with "
                f"{rows_option(f'{in_expression(name)} != {kind!r}')}.",
            )


def _early_bursts(rows: pd.DataFrame) -> float:
    """Return z for a person's bursts on the earlier half of all their pumps, against the fewest to expect.

    If the bursting pump is uniform, that half has at least 1 - 1 / sqrt(2) of the bursts, which is 0.58 of
    its due. It has so few only if every balloon is pumped until it bursts.
    """
    pumps = rows["pumps"].to_numpy(int)
    bursts = pumps[rows["explosion"] == "1"]
    if not len(bursts):
        return np.nan
    # The share of all the pumps that were a balloon's nth or earlier, for each n.
    share = np.minimum(pumps, np.arange(pumps.max() + 1)[:, None]).sum(axis=1) / pumps.sum()
    half = int(np.searchsorted(share, 0.5))
    chance = 0.58 * share[half]
    return float(((bursts <= half).mean() - chance) / np.sqrt(chance * (1 - chance) / len(bursts)))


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
        part = np.where(runs.whole.played, runs.trial_index // block, -1)
        pumps = runs.values["opportunity"] - 1
        stopped = runs.played & (chosen["pump"] == 0)
        return means_by_level("adjusted pumps", pumps, stopped, part, range(1, part.max() + 2))

    def check(self, trials: Observed) -> Iterator[Issue]:
        played = trials.to_frame().dropna(subset="pumps")
        pumps = played["pumps"]
        if played["explosion"].nunique() < 2:
            text = "Either no balloon burst, or all did. Check the column of explosions."
            yield Issue("bursts_constant", Severity.WARNING, text)
        steps = played.groupby(["participant", "task"])["pumps"].diff().dropna()
        if len(steps) >= 20 and (steps == 1).mean() > 0.6:
            text = (
                "The pumps mostly rise by 1, as if each row were a pump. Name the column that numbers the "
                f"balloons with {column_option('trial')}, and the last row of each is taken."
            )
            yield Issue("row_per_pump", Severity.ERROR, text)
            return

        coded = pumps == CODE
        near = (pumps - CODE).abs() <= NEAR
        if coded.any() and bdtrc(coded.sum() - 1, near.sum(), 1 / (2 * NEAR + 1)) < 1e-3:
            people = tuple(played["participant"][coded].unique())
            one_odd_person = len(people) == 1 < played["participant"].nunique()
            text = (
                f"{count(int(coded.sum()), 'balloon')} got exactly {CODE} pumps, and {(near & ~coded).sum()} "
                f"any other number from {CODE - NEAR} to {CODE + NEAR}: see {listing(people)}. "
                f"{if_missed(CODE)}"
            )
            yield Issue("missed_code", Severity.WARNING if one_odd_person else Severity.ERROR, text, people)
            return

        # A burst cuts the pumping short, and comes on early pumps too, where people seldom stop.
        longer_if_safe = association(played, played["explosion"] == "0", pumps)
        early = played.groupby("participant", sort=False)[["pumps", "explosion"]].apply(_early_bursts)
        verdict = verdict_on_z(early) if longer_if_safe.sum() < 0 else None
        if verdict:
            advice = (
                f"If 1 means cashing in, give {_OTHER_WAY}. If the pumps are those that were intended, "
                "replace them by those that were made before the burst."
            )
            yield verdict.issue(
                "bursts_reversed", "Balloons that burst have more pumps than the others", advice
            )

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
