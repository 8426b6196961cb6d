"""The Cambridge gambling task (Rogers et al. 1999): guess which colour hides the token, then bet on it.

The picture is how often the commoner colour is guessed, and how much is staked, by the ratio of the boxes.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayes_dl.authoring import (
    NO,
    YES,
    Agent,
    Array,
    Conventions,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Player,
    Runs,
    Summary,
    Task,
    Trial,
    Values,
    check_reversed,
    means_by_level,
    pt,
    shuffled,
)

BOXES = 10
PERCENTAGES = (5, 25, 50, 75, 95)
STAKES = np.array(PERCENTAGES) / 100
STAGES = ("practice", "test")
TEST = STAGES.index("test")
DIRECTIONS = ("falling", "rising")
RATIOS = ("5:5", "6:4", "7:3", "8:2", "9:1")
# Each block starts with so many points, which the models take as 1.
FIRST_POINTS = 100


class CambridgeFiles(Conventions):
    """How files of the Cambridge gambling task are written."""

    names = {
        "stage": "assessmentstage",
        "direction": "gambletype",
        "red_boxes": "nredboxes nred",
        "points": "trialinitialpoints",
        "colour": "redchosen color colourchosen colorchosen",
        "stake": "percentagestaked bet",
    }
    optional = ("stage",)
    codes = {
        "stage": ("0", "1 assessed"),
        "direction": ("0 descending", "1 ascending"),
        "colour": (NO, YES),
        "stake": [f"{percent}% {percent / 100}" for percent in PERCENTAGES],
    }

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            part.values.setdefault("stage", np.full(len(part.played), float(TEST)))
            if (part.values["stage"] == STAGES.index("practice")).any():
                part.sheet.note(
                    "Practice trials are left out of the picture, and cgt_romeu does not score them."
                )


class CambridgeGambling(Paradigm):
    conventions = CambridgeFiles
    model_folder = "cambridge_gambling"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_reversed(trials, trials.to_frame()["red_boxes"], "colour")

    def tasks(self) -> list[Task]:
        description = "blocks of nine ratios from 100 points; four with rising stakes and four with falling"
        return [PARADIGM.task(_blocks, n_trials=72, description=description)]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        lead = runs.values["red_boxes"] - BOXES / 2
        is_test = runs.played & (runs.values["stage"] == TEST)
        found: Summary = {}
        stake = STAKES[chosen["stake"].astype(int)]
        for position, direction in enumerate(DIRECTIONS):
            counted = is_test & (runs.values["direction"] == position)
            found |= means_by_level(f"stake, {direction}", stake, counted, abs(lead), RATIOS)
        is_commoner = chosen["colour"] == (lead > 0)
        uneven = is_test & (lead != 0)
        return found | means_by_level("commoner colour guessed", is_commoner, uneven, abs(lead), RATIOS)


PARADIGM = CambridgeGambling(
    "cambridge_gambling",
    {
        "stage": Paradigm.shown(STAGES),
        "direction": Paradigm.shown(DIRECTIONS),
        "red_boxes": Paradigm.shown(low=1, high=BOXES - 1),
        "points": Paradigm.shown(low=0),
        "colour": Paradigm.choice(["blue", "red"]),
        "stake": Paradigm.choice(PERCENTAGES, given="direction"),
    },
    picture=Picture("Share of points, or of guesses", "Ratio of the boxes"),
)


def _blocks(player: Player, rng: np.random.Generator) -> None:
    """Half of the people start with rising stakes. Nobody falls below one point."""
    rises_first = rng.integers(2, size=player.size)
    for trial, red_boxes in enumerate(1 + shuffled(player, BOXES - 1, BOXES - 1, rng)):
        if trial % (BOXES - 1) == 0:
            points = np.full(player.size, FIRST_POINTS)
        direction = (rises_first + 2 * trial // player.n_trials) % 2
        colour = player.choose("colour", stage=TEST, direction=direction, red_boxes=red_boxes, points=points)
        stake = STAKES[player.choose("stake")] * points
        player.finish()
        is_right = colour == (rng.integers(BOXES, size=player.size) < red_boxes)
        points = (points + np.where(is_right, stake, -stake)).round().clip(1)


class CumulativeBetsWithPractice(Agent):
    """The cumulative model of Romeu et al. (2020). With r the share of red boxes and K the points over 100:

    P(red) = logistic(logit c + alpha logit r). If the colour guessed has the share q, the stake b that comes
    j-th, from 0, has U = q ln(1 + K (1 + b)) + (1 - q) ln(1 + rho K (1 - b)) - beta j / 4, and the stakes'
    probabilities are softmax(gamma U). Practice trials are scored too, as in hBayesDM.
    """

    title = "distorted odds and impatient bets, practice included"
    parameters = {
        "alpha": Parameter("sensitivity to the odds", (0, 5)),
        "c": Parameter("bias to red", (0, 1)),
        "rho": Parameter("weight of the points left after a loss", link="log"),
        "beta": Parameter("cost of waiting", link="log", scale=0.2),
        "gamma": Parameter("inverse temperature", link="log", scale=10),
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        red = trial.observe("red_boxes") / BOXES
        for_red = p["c"] * red ** p["alpha"]
        for_blue = (1 - p["c"]) * (1 - red) ** p["alpha"]
        colour = trial.choose("colour", probabilities=pt.stack([for_blue, for_red]) / (for_blue + for_red))
        chance = pt.switch(colour == 1, red, 1 - red)
        capital = trial.observe("points") / FIRST_POINTS
        if_right = pt.log1p(capital * (1 + STAKES))
        if_wrong = pt.log1p(p["rho"] * capital * (1 - STAKES))
        rising = np.linspace(0, 1, len(STAKES))
        wait = pt.switch(trial.observe("direction") == 1, rising, 1 - rising)
        utility = chance * if_right + (1 - chance) * if_wrong - p["beta"] * wait
        trial.choose("stake", logits=p["gamma"] * utility)
        return {
            "weight_red": for_red,
            "weight_blue": for_blue,
            "chance": chance,
            "wait": wait,
            "utility": utility,
        }


class CumulativeBets(CumulativeBetsWithPractice):
    """The same rule, which scores the test trials alone."""

    title = "distorted odds and impatient bets"

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        trial.score_if(trial.observe("stage") == TEST)
        return super().step(p, state, trial)
