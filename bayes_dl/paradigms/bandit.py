"""Bandits: an arm, then its gain and loss.

The picture is how often a choice is repeated, by how well it paid. In the models, c is the arm chosen and x
its net payoff.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayes_dl.authoring import (
    AMOUNT_NAMES,
    CHOICE_NAMES,
    MAX_OPTIONS,
    PAYOFF,
    Agent,
    Array,
    Drift,
    GainsAndLosses,
    InputError,
    Issue,
    ModelUse,
    Observed,
    OwnSchedule,
    Paradigm,
    Parameter,
    Part,
    Payoffs,
    Picture,
    Player,
    Runs,
    Severity,
    Summary,
    Task,
    Trial,
    Unscaled,
    Values,
    as_payoffs,
    built_in_cards,
    check_one_unit,
    check_unit,
    drifted,
    has_previous,
    inferred_task,
    listing,
    mean_where,
    option,
    previous,
    pt,
    shares_by_block,
    towards,
)

WIN_CHANCES = np.array([0.8, 0.2])
# The restless bandit of Daw et al. (2006): each mean decays towards the centre, and diffuses.
DECAY = 0.9836
CENTRE = 50
DIFFUSION = 2.8
NOISE = 4


class BanditFiles(Unscaled, GainsAndLosses):
    """How files of bandit tasks are written."""

    names = {"choice": f"{CHOICE_NAMES} arm chosenarm bandit machine option action deck", **AMOUNT_NAMES}
    prefixes = "arm|bandit|machine|option|deck"
    count_option = "options"
    blocks_may_restart = True
    _open = False

    def leave_count_open(self) -> None:
        self.paradigm = self.paradigm.with_options(MAX_OPTIONS)
        self._open = True

    def complete(self, parts: Sequence[Part]) -> None:
        super().complete(parts)
        if not self._open:
            return
        chosen = np.unique(np.concatenate([part.values["choice"][part.played] for part in parts]))
        arms = max(2, int(chosen[-1]) + 1)
        if arms > max(4, 2 * len(chosen)):
            raise InputError(
                f"{parts[0].sheet.name}: {parts[0].name('choice')!r} would be arms "
                f"{listing(chosen.astype(int) + 1)} and no others. If those are keys or codes, list them in "
                f"order with options=[...] (--options LABEL,LABEL,...), and give {option('missing', 'CODE')} "
                "for a missed trial."
            )
        self.paradigm = self.paradigm.with_options(arms)
        for part in parts:
            part.sheet.note(
                f"There are taken to be {arms} arms, from the highest one chosen. If there were more, give "
                f"{option('options', 'N')}."
            )


class Bandit(Payoffs):
    option_word = "arm"
    conventions = BanditFiles
    model_folder = "bandit"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from super().check(trials)
        yield from check_one_unit(trials)

    def check_model(self, model: ModelUse, trials: Observed) -> Iterator[Issue]:
        return check_payoffs_suit(model, trials)

    def tasks(self) -> list[Task]:
        four_arms = PARADIGM.with_options(4)
        return [
            PARADIGM.task(
                _two_arms,
                name="two_arms",
                n_trials=100,
                description="two arms that win 1 with chances 0.8 and 0.2, and else lose 1",
            ),
            four_arms.task(
                _restless,
                name="restless",
                n_trials=300,
                description="four arms whose means drift, as in Daw et al. (2006)",
            ),
            four_arms.task(
                _gain_and_loss,
                name="gain_and_loss",
                n_trials=200,
                description="four arms whose chances to gain 1 and to lose 1 drift",
            ),
        ]

    def infer_task(self, trials: Observed) -> Task:
        return inferred_task(trials, estimate_own=_own_drifts)

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        net = runs.values["net"]
        stay = chosen["choice"] == previous(runs.values["choice"])
        high = previous(net > mean_where(net, runs.whole.responded)[:, None])
        follows = has_previous(runs)
        after = {"after a high payoff": follows & high, "after a low payoff": follows & ~high}
        return shares_by_block(runs, dict.fromkeys(after, stay), block, after)


PARADIGM = Bandit(
    "bandit",
    {"choice": Paradigm.choice(2), "gain": PAYOFF, "loss": PAYOFF},
    picture=Picture("Share of choices repeated"),
)


def check_payoffs_suit(model: ModelUse, trials: Observed) -> Iterator[Issue]:
    """Check the payoffs against the size that a built-in model expects. An author knows their own model's."""
    card = next((card for card in built_in_cards() if card.name == model.name), None)
    # The reversal models and win-stay-lose-shift learn from the sign alone.
    if card is None or card.paradigm == "reversal" or set(card.rules.values()) == {"WSLS"}:
        return
    if card.agent != KalmanFilter.__name__:
        yield from check_unit(trials, 1, f"{model.name}'s")
        return
    # It is among the usual models, and no one scale suits both it and the others. So it never refuses.
    # Payoffs near 1 in the file itself are the ordinary case, which leaves the user nothing to mend.
    is_ordinary = trials.scale == 1 and not any(check_unit(trials, 1))
    severity = Severity.NOTE if is_ordinary else Severity.WARNING
    for issue in check_unit(trials, CENTRE, f"{model.name}'s"):
        text = (
            f"The ranges and priors of {model.name} suit payoffs from 1 to 100, and these are far from that "
            f"at scale {trials.scale:g}. Its estimates and its rank among the models depend on the unit. "
            "Read the trials with another scale for it, or change its ranges."
        )
        yield replace(issue, severity=severity, text=text)


def _of_chosen(values: Array, arm: Array) -> Array:
    return np.asarray(values[..., np.arange(len(arm)), arm])


def _with_net(gain: Array, loss: Array) -> dict[str, Array]:
    return {"gain": gain, "loss": loss, "net": gain - loss}


def _two_arms(player: Player, rng: np.random.Generator) -> None:
    for _ in range(player.n_trials):
        won = WIN_CHANCES[player.choose("choice")] > rng.random(player.size)
        player.finish(**as_payoffs(np.where(won, 1.0, -1.0)))


def _restless(player: Player, rng: np.random.Generator) -> None:
    means = rng.normal(CENTRE, DIFFUSION / np.sqrt(1 - DECAY**2), (player.size, 4))
    for _ in range(player.n_trials):
        payoff = rng.normal(_of_chosen(means, player.choose("choice")), NOISE)
        player.finish(**as_payoffs(payoff.round().clip(1, 100)))
        means = rng.normal(DECAY * means + (1 - DECAY) * CENTRE, DIFFUSION)


def _gain_and_loss(player: Player, rng: np.random.Generator) -> None:
    chances = rng.uniform(0, 0.5, (2, player.size, 4))
    for _ in range(player.n_trials):
        gain, loss = 1.0 * (_of_chosen(chances, player.choose("choice")) > rng.random((2, player.size)))
        player.finish(**_with_net(gain, loss))
        chances = drifted(chances, 0, 0.5, rng)


def _own_drifts(runs: Runs) -> OwnSchedule:
    values = runs.values
    arms = runs.layout.options
    apart = (values["gain"] * values["loss"])[runs.played].any()
    names = ("gain", "loss") if apart else ("net",)
    drifts = {name: Drift(runs, name, values["choice"], arms) for name in names}
    return OwnSchedule(drifts, {"choice": arms}, _with_net if apart else as_payoffs)


class Delta(Agent):
    """P = softmax(tau V); V_c <- V_c + A (x - V_c) (Rescorla & Wagner 1972)."""

    title = "delta learning"
    parameters = {"A": Parameter("learning rate", (0, 1)), "tau": Parameter("inverse temperature", (0, 5))}

    def start(self, p: Values) -> Values:
        return {"value": pt.zeros(self.n_options)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value = state["value"]
        arm = trial.choose("choice", logits=p["tau"] * value)
        net = trial.observe("net")
        return {
            "value": value[arm].set(towards(value[arm], net, p["A"])),
            "prediction_error": net - value[arm],
        }


class GainAndLoss(Agent):
    """Each arm has a value G of gains and H of losses (Seymour et al. 2012; Aylward et al. 2019).

    P = (1 - xi) softmax(G + H) + xi / N. G_c moves towards R gain at Arew, and H_c towards -P loss at Apun.
    The other arms' G and H shrink by the shares dG and dH.
    """

    title = "separate learning of gains and losses"
    parameters = {
        "Arew": Parameter("learning rate for gains", (0, 1)),
        "Apun": Parameter("learning rate for losses", (0, 1)),
        "R": Parameter("sensitivity to rewards", (0, 30)),
        "P": Parameter("sensitivity to punishments", (0, 30)),
        "xi": Parameter("lapse rate", (0, 1)),
        "dG": Parameter("decay of the other arms' values", (0, 1)),
        "dH": Parameter("decay of the other arms' losses", (0, 1)),
    }

    def start(self, p: Values) -> Values:
        return {"gain_value": pt.zeros(self.n_options), "loss_value": pt.zeros(self.n_options)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        gains = state["gain_value"]
        losses = state["loss_value"]
        arm = trial.choose("choice", logits=gains + losses, lapse=p["xi"])
        gain = p["R"] * trial.observe("gain")
        loss = -p["P"] * trial.observe("loss")
        return {
            "gain_value": (gains * (1 - p["dG"]))[arm].set(towards(gains[arm], gain, p["Arew"])),
            "loss_value": (losses * (1 - p["dH"]))[arm].set(towards(losses[arm], loss, p["Apun"])),
            "gain_prediction_error": gain - gains[arm],
            "loss_prediction_error": loss - losses[arm],
        }


WIDE = {"sigma": 5.0, "sigma_family": "halfcauchy"}


class KalmanFilter(Agent):
    """Each arm has a mean m and a variance v (Daw et al. 2006). Its ranges suit payoffs from 1 to 100.

    P = softmax(beta m). With k = v_c / (v_c + sO^2): m_c <- m_c + k (x - m_c) and v_c <- (1 - k) v_c. Then
    every arm has m <- lambda m + (1 - lambda) theta and v <- lambda^2 v + sD^2.
    """

    title = "Kalman filter"
    parameters = {
        "lambda": Parameter("share of a mean kept", (0, 1), hbayesdm=WIDE),
        "theta": Parameter("centre that means decay to", (0, 100), hbayesdm=WIDE),
        "beta": Parameter("inverse temperature", (0, 1), hbayesdm=WIDE),
        "mu0": Parameter("initial mean", (0, 100), hbayesdm=WIDE),
        "s0": Parameter("initial uncertainty (SD)", (0, 15), hbayesdm=WIDE),
        "sD": Parameter("diffusion per trial (SD)", (0, 15), hbayesdm=WIDE),
        "sO": Parameter("noise of a payoff (SD)", link="log", fixed=4.0),
    }

    def start(self, p: Values) -> Values:
        return {"mean": pt.full(self.n_options, p["mu0"]), "variance": pt.full(self.n_options, p["s0"] ** 2)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        mean = state["mean"]
        variance = state["variance"]
        arm = trial.choose("choice", logits=p["beta"] * mean)
        net = trial.observe("net")
        rate = variance[arm] / (variance[arm] + p["sO"] ** 2)
        return {
            "mean": towards(mean[arm].set(towards(mean[arm], net, rate)), p["theta"], 1 - p["lambda"]),
            "variance": p["lambda"] ** 2 * variance[arm].set((1 - rate) * variance[arm]) + p["sD"] ** 2,
            "prediction_error": net - mean[arm],
            "learning_rate": rate,
        }
