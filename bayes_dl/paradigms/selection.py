"""Probabilistic selection (Frank et al. 2007): a pair, one of its symbols, and the reward.

The picture is the share of choices of each pair's first, better symbol.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    OUTCOME_NAMES,
    Agent,
    Array,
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
    Task,
    Trial,
    Unscaled,
    Values,
    association,
    check_amounts,
    code_of,
    each,
    pt,
    rows_option,
    shuffled,
    towards,
    verdict_on_z,
)

PAIRS = ("AB", "CD", "EF")
# The first symbols win more often than the second by 0.2 in the hardest pair, and so by more than this.
SMALLEST_LEAD = 0.15
FEWEST_TRIALS = 100
WIN_CHANCES = np.array([[0.8, 0.2], [0.7, 0.3], [0.6, 0.4]])


class SelectionFiles(Unscaled):
    """How files of probabilistic selection are written."""

    names = {"pair": "type pairtype stimpair", "choice": CHOICE_NAMES, "reward": OUTCOME_NAMES}
    codes = {"pair": ("12", "34", "56"), "choice": ("1 true a c e", "0 false b d f")}
    telltale_values = ({"12", "34", "56"}, {"ab", "cd", "ef"})

    def narrow(self, sheet: Sheet, candidates: dict[str, list[int]], named: set[str]) -> None:
        """hBayesDM's files with response times number the pairs in `cond`, and the symbols 1 and 2."""
        if "pair" not in candidates and {"cond", "RT", "feedback"} <= set(sheet.header):
            candidates["pair"] = [sheet.header.index("cond")]
            self.options = {"pair": [["1"], ["2"], ["3"]], "choice": [["1"], ["2"]], **self.options}

    def advice_on_labels(self, role: str, codes: Counter[Any]) -> str:
        if role != "pair" or len(set(codes) - {""}) <= len(PAIRS):
            return ""
        return (
            "The test phase, with its new pairs, is not modelled: keep the training with "
            f"{rows_option('PHASE == 1')}. If a pair is written in several ways, list them, as in "
            "options={'pair': [['AB', 'BA'], ['CD', 'DC'], ['EF', 'FE']]}."
        )

    def complete(self, parts: Sequence[Part]) -> None:
        """A choice may be the symbol's letter, but then it is one of its pair's, and not a key or a side."""
        if "choice" in self.options:
            return
        pair_of = {symbol.lower(): i for i, pair in enumerate(PAIRS) for symbol in pair}
        for part in parts:
            pair = each(lambda text: pair_of.get(str(code_of(text)), -1), part.cells("choice"), int)
            part.refuse(
                part.played & (pair >= 0) & (pair != part.values["pair"]),
                "choice",
                "is not a symbol of this row's pair. If it stands for the first or the second of any pair, "
                "list those two labels with options=[...] (--options FIRST,SECOND).",
            )


class Selection(Paradigm):
    option_word = "symbol"
    conventions = SelectionFiles
    model_folder = "selection"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, SelectionFiles.usual_amount)
        played = trials.to_frame().dropna(subset="choice")
        first = played["choice"] == "first"
        verdict = verdict_on_z(association(played, first, played["reward"], within=played["pair"]))
        if verdict:
            advice = (
                "The first of each pair must be the better one. List the file's codes for the better and "
                "the worse symbol with options=[...] (--options BETTER,WORSE)."
            )
            yield verdict.issue("choice_reversed", "The second symbols pay more often than the first", advice)
            return
        won = (played["reward"] > played["reward"].mean()).groupby(first).agg(["mean", "sem"])
        lead = won["mean"].get(True, np.nan) - won["mean"].get(False, np.nan)
        if len(played) >= FEWEST_TRIALS and lead + 3 * np.hypot.reduce(won["sem"]) < SMALLEST_LEAD:
            text = (
                "The first symbols pay no more often than the second. Check that the choice is the symbol "
                "and not its side or key, and that each reward is on its own trial's row."
            )
            yield Issue("sides_for_options", Severity.ERROR, text)

    def kinds_of_response(self, runs: Runs, choice: str, chosen: Array) -> dict[str, Array]:
        return {"correct": chosen == 0, "wrong": chosen == 1}

    def tasks(self) -> list[Task]:
        description = "pairs that win 80:20, 70:30 and 60:40, in shuffled blocks of 60"
        return [PARADIGM.task(_training, n_trials=360, description=description)]


PARADIGM = Selection(
    "selection",
    {
        "pair": Paradigm.shown(PAIRS),
        "choice": Paradigm.choice(["first", "second"], given="pair"),
        "reward": Paradigm.outcome(given=["pair", "choice"]),
    },
    picture=Picture(
        "Choices of A, C and E",
        block=60,
        option="first",
        lines="pair",
        names=[f"pair {pair}" for pair in PAIRS],
    ),
)


def _training(player: Player, rng: np.random.Generator) -> None:
    for pair in shuffled(player, len(WIN_CHANCES), 60, rng):
        symbol = player.choose("choice", pair=pair)
        player.finish(reward=rng.random(player.size) < WIN_CHANCES[pair, symbol])


class PairedQ(Agent):
    """P = softmax(beta Q) within the pair (Frank et al. 2007).

    The chosen symbol's Q moves towards the reward x at alpha_pos if x >= Q, else at alpha_neg.
    """

    title = "Q-learning"
    parameters = {
        "alpha_pos": Parameter("learning rate for good news", (0, 1)),
        "alpha_neg": Parameter("learning rate for bad news", (0, 1)),
        "beta": Parameter("inverse temperature", (0, 10)),
    }

    def start(self, p: Values) -> Values:
        return {"value": pt.zeros((3, 2))}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value = state["value"]
        pair = trial.observe("pair")
        symbol = trial.choose("choice", logits=p["beta"] * value[pair])
        reward = trial.observe("reward")
        expected = value[pair][symbol]
        rate = pt.switch(reward >= expected, p["alpha_pos"], p["alpha_neg"])
        return {
            "value": value[pair, symbol].set(towards(expected, reward, rate)),
            "prediction_error": reward - expected,
        }
