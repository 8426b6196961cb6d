"""Speeded decisions between two options: a stimulus, the choice, and how long it took.

Option 1 is the lower boundary of a diffusion, and option 2 the upper. The stimulus says which of them is
right. Where a file has none, as when choices are coded wrong and correct, it is option 2 throughout.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayes_dl.authoring import (
    BASE_DRIFT,
    CHOICE_NAMES,
    CONTAMINANTS,
    DRIFT_SD,
    LONGEST,
    NON_DECISION,
    SEPARATION,
    START,
    THRESHOLD,
    Agent,
    Array,
    Conventions,
    Expression,
    Issue,
    ModelUse,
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
    Values,
    association,
    code_of,
    column_option,
    each,
    key,
    shuffled,
    verdict_on_z,
)

# The words that need no `options`, as (option 1, option 2).
_ACCURACY_WORDS = [("false", "true"), ("error", "correct"), ("wrong", "correct"), ("incorrect", "correct")]
_KNOWN_WORDS = [("left", "right"), ("lower", "upper"), ("no", "yes"), *_ACCURACY_WORDS]
_ACCURACY_NAMES = "accuracy acc iscorrect corr"
_FEWEST_TRIALS = 50


def _codes(cells: Array) -> set[str | float]:
    """Give a column's values, less those that mark a missed trial."""
    codes = {code_of(text) for text in set(cells)}
    return {code for code in codes if code != "" and not (isinstance(code, float) and code < 0)}


class TwoChoiceFiles(Conventions):
    """How files of speeded decisions are written."""

    names = {
        "stimulus": "stim correctresponse correctanswer corrans target",
        "choice": CHOICE_NAMES,
        "rt": "responsetime reactiontime resptime choicert latency rtms rts rtsec responsetimems",
        "correct": _ACCURACY_NAMES,
    }
    optional = ("stimulus",)

    def narrow(self, sheet: Sheet, candidates: dict[str, list[int]], named: set[str]) -> None:
        columns = sheet.cells.T
        if "correct" not in named:
            flags = {0, 1, "true", "false"}
            candidates["correct"] = [i for i in candidates.get("correct", []) if _codes(columns[i]) <= flags]
        if not candidates.get("choice"):
            candidates["choice"] = candidates.pop("correct")
        if "stimulus" not in named and "stimulus" not in self.options and candidates["choice"]:
            # A column of that name more often holds a picture or a difficulty.
            responses = _codes(columns[candidates["choice"][0]])
            found = candidates.get("stimulus", [])
            candidates["stimulus"] = [i for i in found if _codes(columns[i]) <= responses | {1, 2}]
        if candidates.get("stimulus") and "correct" not in named:
            candidates.pop("correct", None)

    def labels(self, role: str, parts: Sequence[Part]) -> tuple[str, ...] | None:
        """Take well-known words for the options. By default the stimulus has the choice's labels."""
        if "choice" not in self.options:
            words = set().union(*(_codes(part.cells("choice")) for part in parts)) - self.missing
            for pair in _KNOWN_WORDS:
                if words == set(pair):
                    self.options = {**self.options, "choice": [[word] for word in pair]}
        has_stimulus = any("stimulus" in part.roles for part in parts)
        if has_stimulus and "choice" in self.options:
            self.options = {"stimulus": self.options["choice"], **self.options}
        return super().labels(role, parts)

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            if "stimulus" in part.roles:
                continue
            choice = part.values["choice"]
            if "correct" in part.roles:
                correct = part.values["correct"]
                part.refuse(part.played & ~np.isin(correct, [0, 1]), "correct", "is neither 0 nor 1.")
                part.values["stimulus"] = np.where(correct == 1, choice, 1 - choice)
                part.sheet.note(f"The stimulus is the option that {part.name('correct')!r} says was right.")
                self._check_omissions(part)
            else:
                part.values["stimulus"] = np.ones(len(choice))
                part.sheet.note("There is no stimulus, so a positive drift favours option 2 on every trial.")
                _check_unread_stimulus(part)
        if all(map(self._is_accuracy, parts)):
            self.issues.append(Issue("accuracy_coded", Severity.NOTE, "Option 1 is wrong, and 2 is correct."))

    def _is_accuracy(self, part: Part) -> bool:
        by_name = self.naming.role_of(part.name("choice")) == "correct" and "choice" not in self.options
        by_words = tuple(labels[0] for labels in self.options.get("choice", ())) in _ACCURACY_WORDS
        return "stimulus" not in part.roles and (by_name or by_words)

    def _check_omissions(self, part: Part) -> None:
        if self.paradigm.deadline is not None and not part.played.all():
            text = (
                "A trial without a response does not show its stimulus, so it cannot be scored as an "
                f"omission. Name the column of stimuli with {column_option('stimulus')}."
            )
            part.sheet.contradict("omissions_unscored", text)


def _check_unread_stimulus(part: Part) -> None:
    """With the stimulus unread, drifts to the left and to the right would cancel."""
    choice = part.values["choice"][part.played]
    if len(choice) < _FEWEST_TRIALS or len(set(choice)) < 2:
        return
    for _, name, cells in part.spare():
        kinds = each(code_of, cells[part.played], object)
        if len(set(kinds)) != 2 or key(name) in _ACCURACY_NAMES.split():
            continue
        shares = [choice[kinds == kind].mean() for kind in set(kinds)]
        margin = 1.5 / np.sqrt(min((kinds == kind).sum() for kind in set(kinds)))
        if min(shares) < 0.5 - margin and max(shares) > 0.5 + margin:
            text = (
                f"People mostly take one option or the other according to {name!r}, which is not read. If it "
                f"is the stimulus, give {column_option('stimulus', name)}."
            )
            part.sheet.warn("stimulus_unread", text)


class TwoChoice(Paradigm):
    conventions = TwoChoiceFiles
    model_folder = "two_choice"

    def check(self, trials: Observed) -> Iterator[Issue]:
        played = trials.to_frame().dropna(subset=["stimulus", "choice"])
        verdict = verdict_on_z(association(played, played["choice"] == "2", played["stimulus"] == "2"))
        if verdict:
            advice = (
                "The stimulus must be the option that is right. List its labels in the order of the "
                "choice's, with options={'stimulus': [...]} (--options stimulus=LABEL,LABEL)."
            )
            yield verdict.issue(
                "choice_reversed", "Choices go against the stimulus more often than not", advice
            )

    def check_model(self, model: ModelUse, trials: Observed) -> Iterator[Issue]:
        is_accuracy = any(issue.code == "accuracy_coded" for issue in trials.issues)
        start = model.parameters.get("w")
        if is_accuracy and start is not None and start.meaning == START.meaning and start.fixed is None:
            text = (
                "The options are wrong and correct, and nobody can lean towards the correct one before they "
                "see the stimulus. Fix the starting point with priors={'w': {'fixed': 0.5}}."
            )
            yield Issue("start_with_accuracy", Severity.WARNING, text)

    def tasks(self) -> list[Task]:
        description = "each option is right on half of the trials, in shuffled blocks of 20"
        return [PARADIGM.task(_either_stimulus, n_trials=200, description=description)]

    def kinds_of_response(self, runs: Runs, choice: str, chosen: Array) -> Mapping[str, Array]:
        is_correct = chosen == runs.values["stimulus"]
        return {"correct": is_correct, "wrong": ~is_correct}


PARADIGM = TwoChoice(
    "two_choice",
    {
        "stimulus": Paradigm.shown(2),
        "choice": Paradigm.choice(2, given="stimulus"),
        "rt": Paradigm.time(),
    },
    picture=Picture(
        "Choices of option 2", block=50, option="2", lines="stimulus", names=["stimulus 1", "stimulus 2"]
    ),
)


def _either_stimulus(player: Player, rng: np.random.Generator) -> None:
    for stimulus in shuffled(player, 2, 20, rng):
        player.choose("choice", stimulus=stimulus)
        player.finish()


_TIMING = {"tau": NON_DECISION, "contaminants": CONTAMINANTS, "longest": LONGEST}
# People are mostly right, so the prior of the mean is centred on 2, with an SD of 1.
_LEAD = Parameter("drift towards the correct option", scale=2, mu=(1, 0.5), sigma=0.3)


def _timing(p: Values) -> dict[str, Expression]:
    return {"non_decision": p["tau"], "contaminants": p["contaminants"], "longest": p["longest"]}


def _drifts(p: Values, trial: Trial) -> list[Expression]:
    """The correct option has the drift v0 + v / 2, and the other v0 - v / 2."""
    lead = p["v"] * (trial.observe("stimulus") - 0.5)
    return [p["v0"] - lead, p["v0"] + lead]


class DriftDiffusion(Agent):
    """Evidence starts at w a, and drifts at v towards the correct one of the boundaries 0 and a.

    As in Ratcliff (1978), the noise is 1, the response comes tau after a boundary is reached,
    and v has the SD sv between trials.
    """

    title = "drift diffusion"
    parameters = {"a": SEPARATION, "v": _LEAD, "w": replace(START, fixed=None), "sv": DRIFT_SD, **_TIMING}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        drift = p["v"] * (2 * trial.observe("stimulus") - 1)
        trial.diffuse("choice", drift=drift, separation=p["a"], start=p["w"], drift_sd=p["sv"], **_timing(p))
        return {"drift": drift}


class Race(Agent):
    """Each option has a diffusion of its own, and the first to reach b wins (Tillman et al. 2020)."""

    title = "racing diffusions"
    parameters = {"b": THRESHOLD, "v0": BASE_DRIFT, "v": _LEAD, **_TIMING}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        trial.race("choice", drifts=_drifts(p, trial), threshold=p["b"], **_timing(p))
        return {}


class LinearBallistic(Agent):
    """Each option starts uniformly below A, and rises without noise to A + d (Brown & Heathcote 2008).

    Its rate is drawn on each trial, from a normal with SD 1.
    """

    title = "linear ballistic accumulator"
    parameters = {
        "A": Parameter("range of starting points", link="log", scale=0.7, mu=(0, 0.5), sigma=0.5),
        "d": Parameter(
            "gap from the highest start to the threshold", link="log", scale=0.7, mu=(0, 0.5), sigma=0.5
        ),
        "v0": BASE_DRIFT,
        "v": _LEAD,
        **_TIMING,
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        trial.ballistic("choice", drifts=_drifts(p, trial), start_range=p["A"], gap=p["d"], **_timing(p))
        return {}
