"""An agent: one whole trial of a model, in time order."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from bayes_dl.modelling.column import TIME
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.modelling.response import Response
from bayes_dl.modelling.responses.diffusion import Diffusion
from bayes_dl.modelling.responses.races import Ballistic, RacingDiffusions, TruncatedBallistic
from bayes_dl.modelling.responses.rating import Rating
from bayes_dl.modelling.responses.timing import CONTAMINANTS, LONGEST

# A PyTensor expression, or a plain number.
type Expression = Any
type Values = Mapping[str, Expression]


class Trial(ABC):
    """One trial, as an agent lives through it. The same lines score real trials and simulate new ones.

    Attributes:
        t: How many trials came before this one since learning started. Missed trials are not counted.
    """

    t: Expression

    @abstractmethod
    def _respond(self, kind: type[Response], columns: Sequence[str], *arguments: Expression) -> Expression:
        """Give a response of this kind, and return its first column."""

    @abstractmethod
    def choose(
        self,
        column: str,
        *,
        logits: Expression = None,
        probabilities: Expression = None,
        lapse: Expression = 0.0,
    ) -> Expression:
        """Make the choice in this column, and return the option chosen, counted from 0.

        Give each option's logit (the probabilities are their softmax) or each option's probability. With
        the chance `lapse`, the choice is made at random instead.
        """

    def diffuse(
        self,
        column: str,
        *,
        drift: Expression,
        separation: Expression,
        non_decision: Expression,
        start: Expression = 0.5,
        drift_sd: Expression = 0.0,
        contaminants: Expression = CONTAMINANTS,
        longest: Expression = LONGEST,
        time: str = TIME,
    ) -> Expression:
        """Choose between two options by a Wiener diffusion with noise 1, which also gives the choice's time.

        On a trial without a response by the deadline, the state stays as it was.

        Args:
            column: The choice.
            drift: The mean rate of evidence. A positive one favours the second option.
            separation: The whole distance between the two boundaries.
            non_decision: The seconds that are added to the decision's.
            start: Where the evidence starts, as a share of the way from the first option to the second.
            drift_sd: The SD of the drift from trial to trial.
            contaminants: The chance of a random choice at a random time.
            longest: The longest such time, where there is no deadline.
            time: The column of times.
        """
        timing = (non_decision, contaminants, longest)
        return self._respond(Diffusion, [column, time], *timing, drift, separation, start, drift_sd)

    def race(
        self,
        column: str,
        *,
        drifts: Expression,
        threshold: Expression,
        non_decision: Expression,
        contaminants: Expression = CONTAMINANTS,
        longest: Expression = LONGEST,
        time: str = TIME,
    ) -> Expression:
        """Choose the option whose diffusion, with noise 1 and its own drift, first reaches the threshold.

        The other arguments are those of `diffuse`.
        """
        timing = (non_decision, contaminants, longest)
        return self._respond(RacingDiffusions, [column, time], *timing, drifts, threshold)

    def ballistic(
        self,
        column: str,
        *,
        drifts: Expression,
        start_range: Expression,
        gap: Expression,
        non_decision: Expression,
        drift_sd: Expression = 1.0,
        truncated: bool = False,
        contaminants: Expression = CONTAMINANTS,
        longest: Expression = LONGEST,
        time: str = TIME,
    ) -> Expression:
        """Choose by the linear ballistic accumulator (Brown & Heathcote 2008).

        Each option starts uniformly below `start_range`, and rises at a normal rate to `start_range + gap`.
        All rates are drawn again until one is positive, or with `truncated` each is. The other arguments are
        those of `diffuse`.
        """
        kind = TruncatedBallistic if truncated else Ballistic
        timing = (non_decision, contaminants, longest)
        return self._respond(kind, [column, time], *timing, drifts, start_range, gap, drift_sd)

    def rate(self, column: str, *, mean: Expression, sd: Expression) -> None:
        """Give this column's rating: a normal number, held within its scale. An empty one is not scored."""
        self._respond(Rating, [column], mean, sd)

    @abstractmethod
    def observe(self, column: str) -> Expression:
        """Return what this column holds: a number, or a label's position counted from 0."""

    @abstractmethod
    def require(self, condition: Expression) -> None:
        """Say that the parameters are invalid unless this holds on every trial, as in `precision > 0`.

        Invalid parameters have a log-likelihood of minus infinity, so no fit takes them. The state stays as
        it was before the trial on which the condition failed.
        """

    @abstractmethod
    def score_if(self, condition: Expression) -> None:
        """Score this trial's responses only where this holds. The model learns from the trial either way.

        The condition is made of columns and `t`, as in `trial.t > 0`. Models that come to score different
        trials refuse to be compared.
        """


@cache
def number_of_options() -> Expression:
    import pytensor.tensor as pt  # slow to import, and not needed until a model is traced

    return pt.scalar("n_options", dtype="int64")


class Agent:
    """A model of whole trials. Subclass it, declare `parameters`, and write `start` and `step`.

    Write PyTensor expressions on numbers and small arrays. The library owns the loops over trials and
    participants, and runs these methods only to record their equations. So all that an agent remembers must
    be in its state, and all its randomness in its choices.

    Attributes:
        title: What sentences call the model, if not by its class name.
        parameters: Each `Parameter` by name.
    """

    title: str = ""
    parameters: Mapping[str, Parameter] = {}

    @property
    def n_options(self) -> Expression:
        """How many options a trial's first choice has, as in `pt.zeros(self.n_options)`."""
        return number_of_options()

    def start(self, p: Values) -> Values:
        """Return the state before trial 1, by name. Each keeps the shape that it has here."""
        return {}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        """Choose, observe and learn, and return the next state. Any other name goes to the regressors.

        An agent without a state need not return anything.
        """
        raise NotImplementedError("An agent needs a step(self, p, state, trial).")
