"""Momentary happiness: an even gamble or a sure amount, its result, and every few trials a rating.

The picture is the mean rating over the trials, after each kind of result.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    OUTCOME_NAMES,
    YES,
    Agent,
    Array,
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
    Summary,
    Task,
    Trial,
    Unscaled,
    Values,
    check_amounts,
    check_reversed,
    code_of,
    derive_option,
    previous,
    pt,
    shuffled,
)

# When a row's rating was given. hBayesDM's files have it before the row's trial, and repeat it until the
# next. There a new time marks a new rating, so hBayesDM overlooks one that took as long as the last.
RATED = ("after", "before", "before, unmarked")
AFTER, BEFORE, UNMARKED = range(len(RATED))
# The amount for which the published model's weights are given.
USUAL_AMOUNT = 100
# A typical rating beyond so many prior SDs of the baseline is on another scale than the priors suit.
FARTHEST_RATING = 5


class HappinessFiles(Unscaled):
    """How files of gambles with ratings are written."""

    names = {
        "gain": "gainamount",
        "loss": "lossamount",
        "cert": "certain sure safe sureamount",
        "gamble": f"{CHOICE_NAMES} gambled",
        "happy": "happiness mood rating",
        "outcome": OUTCOME_NAMES,
        "type": "",
        "rating_time": "rthappy",
    }
    optional = ("rated", "won")
    codes = {"gamble": (f"{NO} safe certain", f"{YES} risky"), "won": (NO, YES)}
    usual_amount = USUAL_AMOUNT

    def narrow(self, sheet: Sheet, candidates: dict[str, list[int]], named: set[str]) -> None:
        """A `type` is the sure amount's sign, and the ratings' times matter only in hBayesDM's layout."""
        signs = [i for i in candidates.get("type", []) if set(map(code_of, sheet.cells[:, i])) <= {-1, 0, 1}]
        candidates["type"] = signs
        ratings = sheet.cells[:, candidates.get("happy", [])]
        times = sheet.cells[:, candidates.get("rating_time", [])]
        repeats = (times[1:] == times[:-1]).sum() > len(times) / 5
        if "" in map(code_of, set(ratings.ravel())) or not (signs or repeats):
            candidates.pop("rating_time", None)

    def check_roles(self, part: Part, named: set[str]) -> None:
        super().check_roles(part, named)
        if not {"won", "outcome"} & set(part.roles):
            raise self.no_column(part.sheet, "outcome")

    def with_outcome(self, part: Part) -> Array:
        return np.asarray(part.played & (part.values["gamble"] == 1))

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            values = part.values
            values["loss"] = np.abs(values["loss"])
            if "type" in part.roles:
                signs = np.array([code_of(text) for text in part.cells("type")], dtype=float)
                values["cert"] = signs * np.abs(values["cert"]) + 0.0
            only_loses = (values["gain"] == 0) & (values["loss"] > 0)
            advice = "is a sure gain, against a gamble that can only lose. Write a sure loss with its sign."
            part.refuse(only_loses & (values["cert"] > 0), "cert", advice)
            gambled = self.with_outcome(part)
            if "won" not in part.roles:
                values["won"] = np.isclose(values["outcome"], values["gain"])
                is_neither = ~values["won"] & ~np.isclose(values["outcome"], -values["loss"])
                part.refuse(
                    gambled & is_neither, "outcome", "is neither the gain, nor the loss with its sign."
                )
            values["won"] = np.where(part.played, gambled & (values["won"] == 1), np.nan)
            values.setdefault("rated", np.full(len(gambled), float(AFTER)))
            if "rating_time" in part.roles:
                _keep_new_ratings(part)


def _keep_new_ratings(part: Part) -> None:
    """Empty the ratings that only repeat the row before."""
    del part.amounts["rating_time"]  # It is no payoff, and must not be checked as one.
    times = np.unique(part.cells("rating_time").astype(str), return_inverse=True)[1]
    is_marked = np.r_[True, part.changes(times) != 0]
    differs = np.r_[True, part.changes(part.values["happy"]) != 0]
    part.values["happy"][part.order[~differs & ~is_marked]] = np.nan
    part.sheet.note(f"A rating is new where it or {part.name('rating_time')!r} changes.")
    if "rated" not in part.roles:
        part.values["rated"][:] = BEFORE
        part.values["rated"][part.order[differs & ~is_marked]] = UNMARKED
        part.sheet.note("As in hBayesDM's files, each rating came before its row's trial.")


class Happiness(Paradigm):
    conventions = HappinessFiles
    model_folder = "happiness"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, USUAL_AMOUNT)
        frame = trials.to_frame()
        lead = (frame["gain"] - frame["loss"]) / 2 - frame["cert"]
        yield from check_reversed(trials, lead, "gamble", within=np.sign(frame["cert"]))

    def check_model(self, model: ModelUse, trials: Observed) -> Iterator[Issue]:
        typical = trials.to_frame()["happy"].abs().median()
        if "w0" in model.parameters and typical > FARTHEST_RATING * model.parameters["w0"].scale:
            text = (
                f"A typical rating is {typical:g} from 0, and the priors of {model.name} suit a scale of "
                "about -5 to 5. For one of 0 to 100, read the file with "
                f"{derive_option('happy', 'happy / 10 - 5')}."
            )
            yield Issue("rating_scale", Severity.ERROR, text)

    def tasks(self) -> list[Task]:
        description = "gambles for gains, for losses and for both, with a rating after every two or three"
        return [PARADIGM.task(_gambles, n_trials=150, description=description)]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        if "happy" not in runs.values:
            return self.picture.summary(runs, chosen, block)
        result = runs.values["gamble"] + runs.values["won"]
        earlier = np.where(np.arange(runs.width) > 0, previous(result), -1)
        last = np.where(runs.values["rated"] == AFTER, result, earlier)
        lines = {"after a win": last == 2, "after a sure amount": last == 0, "after a loss": last == 1}
        return self.picture.summary(runs, chosen, block, lines=lines)


PARADIGM = Happiness(
    "happiness",
    {
        "gain": Paradigm.shown(amount=True),
        "loss": Paradigm.shown(amount=True),
        "cert": Paradigm.shown(amount=True),
        "rated": Paradigm.shown(RATED),
        "gamble": Paradigm.choice(["sure", "gamble"]),
        "won": Paradigm.outcome(["no", "yes"], given="gamble"),
        "happy": Paradigm.rating(),
    },
    picture=Picture("Mean happiness", block=25, mean="happy"),
)


def _gambles(player: Player, rng: np.random.Generator) -> None:
    for trial, sign in enumerate(shuffled(player, 3, 30, rng) - 1):
        sure = rng.choice([40, 60, 80, 100, 120], player.size)
        stake = (sure * rng.uniform(1.6, 4, player.size)).round()
        mixed_loss = (stake * rng.uniform(0.2, 1.6, player.size)).round()
        offer = {"gain": stake * (sign >= 0), "loss": np.where(sign == 0, mixed_loss, stake * (sign < 0))}
        gamble = player.choose("gamble", **offer, cert=sign * sure, rated=AFTER)
        won = gamble * (rng.random(player.size) < 0.5)
        player.rate("happy", trial % 5 in (1, 4), won=won)
        player.finish(won=won)


def _events(trial: Trial) -> dict[str, Expression]:
    """Return a trial's certain reward, the expected value of its gamble, and its reward prediction error."""
    gambled = trial.observe("gamble")
    gain = trial.observe("gain")
    loss = trial.observe("loss")
    expected = (gain - loss) / 2
    outcome = pt.switch(trial.observe("won"), gain, -loss)
    return {
        "CR": (1 - gambled) * trial.observe("cert"),
        "EV": gambled * expected,
        "RPE": gambled * (outcome - expected),
    }


def _weighed(p: Values, traces: Values, trial: Trial, earlier: Values) -> Expression:
    """Return w1 CR + w2 EV + w3 RPE, of the earlier traces for a rating that came before its trial."""
    is_after = trial.observe("rated") == AFTER
    seen = {name: pt.switch(is_after, traces[name], earlier[name]) for name in traces}
    return p["w1"] * seen["CR"] + p["w2"] * seen["EV"] + p["w3"] * seen["RPE"]


class MomentaryHappiness(Agent):
    """happy ~ N(w0 + (w1 CR + w2 EV + w3 RPE) / 100, sigma_rating) (Rutledge et al. 2014).

    Each of the three traces is gamma times what it was, plus this trial's amount.
    """

    title = "momentary happiness"
    parameters = {
        "w0": Parameter("baseline happiness", scale=2),
        "w1": Parameter("weight of 100 in certain rewards", scale=0.5),
        "w2": Parameter("weight of 100 in expected values", scale=0.5),
        "w3": Parameter("weight of 100 in prediction errors", scale=0.5),
        "gamma": Parameter("share of the past kept", (0, 1)),
        # Without a lower bound, someone who always gives one rating would have an infinite likelihood.
        "sigma_rating": Parameter("noise of ratings", (0.02, 5), mu=(-0.8, 0.7)),
    }

    def start(self, p: Values) -> Values:
        return {"CR": 0.0, "EV": 0.0, "RPE": 0.0}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        traces = {name: p["gamma"] * state[name] + amount for name, amount in _events(trial).items()}
        mean = p["w0"] + _weighed(p, traces, trial, state) / USUAL_AMOUNT
        trial.rate("happy", mean=mean, sd=p["sigma_rating"])
        return traces


THEIR_PRIORS = {"sigma_family": "halfnormal", "sigma": 0.2}


class DiscountedHappiness(MomentaryHappiness):
    """hBayesDM's form, in which the latest trial is discounted too: a trace <- gam (trace + amount)."""

    title = "hBayesDM's momentary happiness"
    parameters = {
        "w0": Parameter("baseline happiness", scale=2, hbayesdm=THEIR_PRIORS),
        "w1": Parameter("weight of certain rewards", scale=0.01, hbayesdm=THEIR_PRIORS),
        "w2": Parameter("weight of expected values", scale=0.01, hbayesdm=THEIR_PRIORS),
        "w3": Parameter("weight of prediction errors", scale=0.01, hbayesdm=THEIR_PRIORS),
        "gam": Parameter("share of the past kept", (0, 1)),
        "sig": Parameter("noise of ratings", link="log"),
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        traces = {name: p["gam"] * (state[name] + amount) for name, amount in _events(trial).items()}
        trial.score_if(trial.observe("rated") != UNMARKED)
        trial.rate("happy", mean=p["w0"] + _weighed(p, traces, trial, state), sd=p["sig"])
        return traces
