"""The hierarchical Gaussian filter for binary inputs, as a part from which agents are built."""

from dataclasses import dataclass

from bayes_dl.authoring.formulas import pt
from bayes_dl.errors import InputError
from bayes_dl.modelling.agent import Expression, Trial, Values
from bayes_dl.modelling.parameter import Parameter

# A precision just above 0 lets the volatility run away. Past this it counts as invalid, before it overflows.
LARGEST_LOG_VARIANCE = 40.0

TWO_LEVELS = {
    "omega2": Parameter("volatility of the belief", (-8, 2)),
    "mu2_0": Parameter("starting belief, in log odds", fixed=0.0),
    "sigma2_0": Parameter("starting variance of the belief", link="log", fixed=0.1),
}
THREE_LEVELS = {
    "kappa": Parameter("coupling of the belief to its volatility", (0, 2), fixed=1.0),
    "omega2": Parameter("tonic volatility of the belief", (-10, 0)),
    "omega3": Parameter("volatility of the volatility", (-15, 0)),
    "mu2_0": TWO_LEVELS["mu2_0"],
    "sigma2_0": TWO_LEVELS["sigma2_0"],
    "mu3_0": Parameter("starting log volatility", fixed=1.0),
    "sigma3_0": Parameter("starting variance of the log volatility", link="log", fixed=1.0),
}


@dataclass(frozen=True)
class GaussianFilter:
    """Tracks the log odds mu2 that an input is 1, and with three levels also their log volatility mu3.

    From Mathys et al. (2011, 2014). The sigmas are variances. With p = logistic(mu2) and the input u:

        nu = exp(kappa mu3 + omega2), or exp(omega2) with two levels
        s = sigma2 + nu;  sigma2 <- 1 / (1 / s + p (1 - p));  mu2 <- mu2 + sigma2 (u - p)
        r = nu / s;  delta = (sigma2 + (sigma2 (u - p))^2) / s - 1
        pi3 = 1 / (sigma3 + exp(omega3)) + kappa^2 r (r + (2 r - 1) delta) / 2
        sigma3 <- 1 / pi3;  mu3 <- mu3 + sigma3 kappa r delta / 2

    Parameters are invalid if they ever make the precision pi3 0 or negative. The starting beliefs are those
    of TAPAS. Two levels start as three do, so that a comparison of them is about the third level alone.
    """

    levels: int = 3

    def __post_init__(self) -> None:
        if self.levels not in (2, 3):
            raise InputError(f"The filter has 2 or 3 levels, not {self.levels!r}.")

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Those that an agent must declare beside its own."""
        return dict(TWO_LEVELS if self.levels == 2 else THREE_LEVELS)

    def start(self, p: Values) -> dict[str, Expression]:
        """Return the beliefs before the first input."""
        state = {"mu2": p["mu2_0"], "sigma2": p["sigma2_0"]}
        if self.levels == 3:
            state |= {"mu3": p["mu3_0"], "sigma3": p["sigma3_0"]}
        return state

    def learn(self, p: Values, state: Values, trial: Trial, u: Expression) -> dict[str, Expression]:
        """Return the beliefs after the input u, which is 0 or 1, and what led to them."""
        if self.levels == 2:
            nu = pt.exp(p["omega2"])
        else:
            log_nu = p["kappa"] * state["mu3"] + p["omega2"]
            trial.require(log_nu < LARGEST_LOG_VARIANCE)
            nu = pt.exp(pt.minimum(log_nu, LARGEST_LOG_VARIANCE))
        prediction = pt.sigmoid(state["mu2"])
        error = u - prediction
        s = state["sigma2"] + nu
        sigma2 = 1 / (1 / s + prediction * (1 - prediction))
        change = sigma2 * error
        learnt = {"mu2": state["mu2"] + change, "sigma2": sigma2, "nu": nu, "prediction_error": error}
        if self.levels == 2:
            return learnt

        kappa = p["kappa"]
        r = nu / s
        delta = (sigma2 + change**2) / s - 1
        pi3 = 1 / (state["sigma3"] + pt.exp(p["omega3"])) + kappa**2 * r * (r + (2 * r - 1) * delta) / 2
        trial.require(pi3 > 0)
        sigma3 = 1 / pi3
        mu3 = state["mu3"] + sigma3 * kappa * r * delta / 2
        return learnt | {"mu3": mu3, "sigma3": sigma3, "pi3": pi3, "volatility_error": delta}
