"""Models of bandit tasks. Below, c is the arm chosen and x its net payoff."""

import pytensor.tensor as pt

from bayes_dl.modelling.agent import Agent, Trial, Values
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.paradigms.formulas import towards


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
        gains, losses = state["gain_value"], state["loss_value"]
        arm = trial.choose("choice", logits=gains + losses, lapse=p["xi"])
        gain, loss = p["R"] * trial.observe("gain"), -p["P"] * trial.observe("loss")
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
        mean, variance = state["mean"], state["variance"]
        arm = trial.choose("choice", logits=p["beta"] * mean)
        net, rate = trial.observe("net"), variance[arm] / (variance[arm] + p["sO"] ** 2)
        return {
            "mean": towards(mean[arm].set(towards(mean[arm], net, rate)), p["theta"], 1 - p["lambda"]),
            "variance": p["lambda"] ** 2 * variance[arm].set((1 - rate) * variance[arm]) + p["sD"] ** 2,
            "prediction_error": net - mean[arm],
            "learning_rate": rate,
        }
