"""Models of pumping. Over earlier balloons, n counts the pumps and m the bursts; l is this opportunity."""

import pytensor.tensor as pt

from bayes_dl.modelling.agent import Agent, Expression, Trial, Values
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.paradigms.formulas import towards


class _Pumper(Agent):
    def log_odds(
        self, p: Values, pumps: Expression, bursts: Expression, opportunity: Expression
    ) -> Expression:
        raise NotImplementedError

    def start(self, p: Values) -> Values:
        return {"earlier_pumps": 0.0, "earlier_bursts": 0.0}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        pumps, bursts, opportunity = (
            state["earlier_pumps"],
            state["earlier_bursts"],
            trial.observe("opportunity"),
        )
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
