"""The two-step task (Daw et al. 2011): two choices with a transition between them, and the reward.

The picture is how often the first choice is repeated, by the last trial's reward and transition.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_dl.authoring import (
    CHOICE_NAMES,
    OUTCOME_NAMES,
    Agent,
    Array,
    Drift,
    Expression,
    InputError,
    Issue,
    Observed,
    OwnSchedule,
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
    Unscaled,
    Values,
    changes_in,
    check_amounts,
    code_of,
    derive_option,
    drifted,
    each,
    has_previous,
    inferred_task,
    key,
    key_of,
    mean_where,
    numbered,
    previous,
    pt,
    towards,
    verdict_on_z,
    with_columns,
    with_only,
)

# The standard task's chance of the common transition, and the limits within which its rewards' chances drift.
COMMON = 0.7
LOWEST = 0.25
HIGHEST = 0.75
# No version of the task has a common transition that is rarer than this.
RAREST = 0.6
TRANSITIONS = ("common", "rare")
_STAGE_NAME = re.compile("stage|step|level|screen|phase|event|trialtype")
_STAGE = re.compile("(?:stage|step|level|choice|s)?(1|2|first|second)(?:stage|step|level|choice)?")


class TwoStepFiles(Unscaled):
    """How files of the two-step task are written."""

    names = {
        "choice1": "level1choice stage1choice choicestage1 firstchoice action1 response1",
        "state": "state2 secondstate stage2state finalstate planet",
        "choice2": "level2choice stage2choice choicestage2 secondchoice action2 response2",
        "reward": OUTCOME_NAMES,
    }
    optional = ("state",)
    # Where the first stage is state 1, the second stage has states 2 and 3.
    from_two = ("state",)
    prefixes = "state|option|choice"
    telltale_names = "(level|stage)[12]choice|choice(stage)?2|transition"
    _four = False
    # Whether the column of the state says only if the transition was common.
    _by_transition = False
    # The column that the user named for both choices.
    _shared: str | None = None

    def option_count(self, role: str) -> set[int]:
        return {2, 4} if role == "choice2" else super().option_count(role)

    def reshape(self, sheet: Sheet) -> Sheet:
        """Join a row for each stage into one for each trial."""
        given = self.naming.given
        if given.get("choice1") and given["choice1"] == given.get("choice2"):
            self._shared = given["choice1"]
            others = {role: name for role, name in given.items() if role not in ("choice1", "choice2")}
            self.naming = replace(self.naming, given=others)
        stated = self._shared
        if not stated and {"choice1", "choice2"} & self.naming.candidates(sheet.header).keys():
            return sheet
        names = [key(stated)] if stated else [*CHOICE_NAMES.split(), "action"]
        choices = [i for i, name in enumerate(sheet.header) if key(name) in names]
        stage = _stages(sheet) if len(choices) == 1 else None
        if stage is None:
            if stated:
                raise InputError(
                    f"{sheet.name}: with a row for each stage, one column must be {stated!r}, and one called "
                    f"'stage' must say 1 or 2. {sheet.found()} Or give each trial one row, with both choices."
                )
            return sheet
        starts = (stage == 1) | changes_in(sheet, self.naming, "participant", "task", "session")
        trial = starts.cumsum()
        firsts = np.flatnonzero(stage == 1)
        seconds = np.flatnonzero(stage == 2)
        alone = ~np.isin(trial[seconds], trial[firsts]) | pd.Index(trial[seconds]).duplicated()
        if alone.any():
            raise InputError(
                f"{sheet.place(seconds[alone][0])} is a second stage that follows no first one. Put the rows "
                "in the order in which they happened."
            )
        joined = with_only(sheet, firsts, self.naming)
        choice1 = joined.cells[:, choices[0]].copy()
        choice2 = pd.Series(sheet.cells[seconds, choices[0]], trial[seconds]).reindex(trial[firsts])
        # The state and the reward are those of the second stage, or of the screens after it.
        later = pd.Series(stage == 2).groupby(trial).cummax().to_numpy()
        found = self.naming.candidates(sheet.header)
        for i in (*found.get("state", []), *found.get("reward", [])):
            filled = later & (each(code_of, sheet.cells[:, i], object) != "")
            cells = pd.Series(sheet.cells[filled, i]).groupby(trial[filled]).first().reindex(trial[firsts])
            joined.cells[:, i] = np.where(cells.isna(), joined.cells[:, i], cells)
        joined.header = ["" if i == choices[0] else name for i, name in enumerate(sheet.header)]
        joined.note(
            f"The rows of the two stages were joined, with the choices in {sheet.header[choices[0]]!r}."
        )
        return with_columns(joined, {"choice1": choice1, "choice2": choice2.fillna("").to_numpy()})

    def no_column(self, sheet: Sheet, role: str, what: str = "", otherwise: str = "") -> InputError:
        if role == "state":
            words = derive_option("state", "'common' if COLUMN == 1 else 'rare'")
            otherwise = (
                ". If choice1 is the option and not its side, a column that says 'common' or 'rare' will do, "
                f"or one that is made to with {words}"
            )
        return super().no_column(sheet, role, what, otherwise)

    def labels(self, role: str, parts: Sequence[Part]) -> tuple[str, ...] | None:
        """hBayesDM numbers the second choices 1 to 4 across the two states."""
        if role == "state":
            having = [part for part in parts if role in part.roles]
            self._by_transition = any("common" in map(code_of, set(part.cells(role))) for part in having)
            if self._by_transition:
                return TRANSITIONS
        if role != "choice2":
            return super().labels(role, parts)
        if role in self.options:
            self._four = len(self.options[role]) == 4
        else:
            codes = {code_of(text) for part in parts for text in set(part.cells(role))}
            self._four = bool((codes - self.missing - self.missing_in.get(role, set())) & {3, 4})
        return numbered(4) if self._four else super().labels(role, parts)

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            if self._by_transition and "state" in part.roles:
                is_common = each(code_of, part.cells("state"), object) == "common"
                first = part.values["choice1"]
                part.values["state"] = np.where(is_common, first, 1 - first)
                part.sheet.note(f"The state follows from the first choice and {part.name('state')!r}.")
            if self._four:
                state, part.values["choice2"] = np.divmod(part.values["choice2"], 2)
                differs = part.played & (part.values.setdefault("state", state) != state)
                part.refuse(differs, "choice2", "is not of this row's state: 1 and 2 are in A, 3 and 4 in B.")
            elif "state" not in part.roles:
                raise self.no_column(part.sheet, "state")


def _stages(sheet: Sheet) -> Array | None:
    """Return each row's stage, or 0 for other screens, from the first column that tells them apart."""

    def stage_of(text: str) -> int:
        match = _STAGE.fullmatch(key(text))
        return 0 if not match else 1 if match[1] in ("1", "first") else 2

    for name, cells in zip(sheet.header, sheet.cells.T, strict=True):
        if _STAGE_NAME.search(key(name)):
            stage = each(stage_of, cells, int)
            order = stage[stage > 0]
            if len(order) > 1 and (np.diff(order) != 0).mean() > 0.7:
                return stage
    return None


def _common(trials: Observed) -> pd.Series:
    """Mark the transitions that the models take to be the common ones. The index is the participant."""
    played = trials.to_frame().dropna(subset="choice1").set_index("participant")
    return (played["choice1"] == "1") == (played["state"] == "A")


class TwoStep(Paradigm):
    conventions = TwoStepFiles
    model_folder = "two_step"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, TwoStepFiles.usual_amount)
        common = _common(trials)
        if common.empty:
            return
        finding = "First choice 1 does not mostly lead to state A"
        by_person = common.groupby(level=0, sort=False)
        # Counterbalancing can swap the states for only some people.
        verdict = verdict_on_z((2 * by_person.mean() - 1) * np.sqrt(by_person.size()))
        if verdict:
            remedy = (
                "Recode the states of those people with derive= (--derive state=...), or name a column that "
                "says 'common' or 'rare' as the state."
                if verdict.people
                else "List the states the other way round with options={'state': [...]} (--options "
                "state=LABEL,LABEL), or make state where the choice led, and not whether that was common."
            )
            yield verdict.issue("states_swapped", finding, f"The models assume that it does. {remedy}")
            return
        highest = common.mean() + 3 * np.sqrt(0.25 / len(common))
        if highest < COMMON and common.mean() < RAREST:
            text = (
                f"{finding}: {common.mean():.0%} of the transitions are as the models assume. Check that "
                "choice1 is the option and not its side, and that state is where it led and not whether that "
                "was common. A column that marks the common transitions gives the option, as in "
                f"{derive_option('choice1', 'state if common == 1 else 3 - state')}."
            )
            yield Issue("sides_for_options", Severity.ERROR if highest < RAREST else Severity.SERIOUS, text)

    def tasks(self) -> list[Task]:
        description = "transitions of 0.7, and chances of reward that drift from 0.25 to 0.75"
        return [PARADIGM.task(_drifting, n_trials=201, description=description)]

    def infer_task(self, trials: Observed) -> Task:
        return inferred_task(trials, estimate_own=_own_drifts)

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        first, state, reward = (previous(runs.values[name]) for name in ("choice1", "state", "reward"))
        stay = chosen["choice1"] == first
        follows = has_previous(runs)
        transitions = {"common transition": state == first, "rare transition": state != first}
        results = {"rewarded": reward > 0, "unrewarded": reward <= 0}
        return {
            (transition, result): mean_where(stay, follows & went & paid)
            for transition, went in transitions.items()
            for result, paid in results.items()
        }


PARADIGM = TwoStep(
    "two_step",
    {
        "choice1": Paradigm.choice(2),
        # First choice 1 usually leads to A, and 2 to B.
        "state": Paradigm.outcome(["A", "B"], given="choice1"),
        "choice2": Paradigm.choice(2, given="state"),
        "reward": Paradigm.outcome(given=["state", "choice2"]),
    },
    picture=Picture("Share of first choices repeated", "Previous trial"),
)


def _drifting(player: Player, rng: np.random.Generator) -> None:
    everyone = np.arange(player.size)
    chances = rng.uniform(LOWEST, HIGHEST, (player.size, 2, 2))
    for _ in range(player.n_trials):
        first = player.choose("choice1")
        state = np.where(rng.random(player.size) < COMMON, first, 1 - first)
        second = player.choose("choice2", state=state)
        player.finish(reward=rng.random(player.size) < chances[everyone, state, second])
        chances = drifted(chances, LOWEST, HIGHEST, rng)


def _own_drifts(runs: Runs) -> OwnSchedule:
    given = {"state": 2, "choice2": 2}
    return OwnSchedule({"reward": Drift(runs, "reward", key_of(given, runs.values), 4)}, given)


class Hybrid(Agent):
    """The first choice mixes planned values with cached ones F; the second uses Q (Daw et al. 2011).

    With T the known transitions and s 1 for the last first choice, else 0:
    P(c) = softmax(beta1 [w T max Q + (1 - w) F + p s]), and P(e) = softmax(beta2 Q_state). With q the value
    of Q_e before the reward x: F_c <- F_c + a1 (q - F_c) + lambda a1 (x - q), and Q_e <- q + a2 (x - q).
    """

    title = "model-based and model-free learning"
    parameters = {
        "a1": Parameter("learning rate at stage 1", (0, 1)),
        "beta1": Parameter("inverse temperature at stage 1", link="log"),
        "a2": Parameter("learning rate at stage 2", (0, 1)),
        "beta2": Parameter("inverse temperature at stage 2", link="log"),
        "p": Parameter("perseveration", scale=0.5),
        "w": Parameter("model-based weight", (0, 1)),
        "lambda": Parameter("eligibility trace", (0, 1)),
        "trans_prob": Parameter("chance of the common transition", (0, 1), fixed=0.7),
    }

    def pull_to_repeat(self, p: Values) -> Expression:
        return p["beta1"] * p["p"]

    def eligibility(self, p: Values) -> Expression:
        return p["lambda"]

    def start(self, p: Values) -> Values:
        return {
            "first": pt.zeros(self.n_options),
            "second": pt.zeros((2, 2)),
            "last": pt.zeros(self.n_options),
        }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        first = state["first"]
        second = state["second"]
        best = second.max(axis=1)
        planned = p["trans_prob"] * best + (1 - p["trans_prob"]) * best[::-1]
        value = p["w"] * planned + (1 - p["w"]) * first
        ship = trial.choose("choice1", logits=p["beta1"] * value + self.pull_to_repeat(p) * state["last"])
        planet = trial.observe("state")
        alien = trial.choose("choice2", logits=p["beta2"] * second[planet])
        reward = trial.observe("reward")
        expected = second[planet][alien]
        passed_back = self.eligibility(p) * p["a1"] * (reward - expected)
        return {
            "first": first[ship].set(towards(first[ship], expected, p["a1"]) + passed_back),
            "second": second[planet, alien].set(towards(expected, reward, p["a2"])),
            "last": pt.zeros_like(first)[ship].set(1),
            "state_prediction_error": expected - first[ship],
            "prediction_error": reward - expected,
        }


class HybridAsInHBayesDM(Hybrid):
    """hBayesDM passes back the error that is left after Q_e has moved, which is (1 - a2) times Daw's.

    Its perseveration `pi` is beta1 times Daw's, and cannot be negative.
    """

    title = "model-based and model-free learning, as in hBayesDM"
    parameters = {
        "pi" if name == "p" else name: Parameter("perseveration", (0, 5)) if name == "p" else parameter
        for name, parameter in Hybrid.parameters.items()
    }

    def pull_to_repeat(self, p: Values) -> Expression:
        return p["pi"]

    def eligibility(self, p: Values) -> Expression:
        return p["lambda"] * (1 - p["a2"])
