"""The parameters that models of response times share. Times are in seconds, and the noise is 1."""

from bayes_dl.modelling.parameter import Parameter
from bayes_dl.modelling.responses import timing

# On the log scale an SD of 0.5 spans a factor of about 7, which covers tasks from half a second to several.
SEPARATION = Parameter("separation of the boundaries", link="log", scale=1.5, mu=(0, 0.5), sigma=0.5)
THRESHOLD = Parameter("threshold", link="log", scale=1.5, mu=(0, 0.5), sigma=0.5)
BASE_DRIFT = Parameter("drift that all options share", link="log", scale=2, mu=(0, 0.5), sigma=0.5)
NON_DECISION = Parameter("non-decision time (s)", link="log", scale=0.3, mu=(0, 0.5), sigma=0.5)

# These are fixed unless they are freed, as with priors={"w": {"fixed": None}}.
START = Parameter("starting point, as a share of the separation", (0, 1), mu=(0, 0.5), sigma=0.5, fixed=0.5)
DRIFT_SD = Parameter("SD of the drift between trials", link="log", scale=0.5, sigma=0.5, fixed=0.0)
CONTAMINANTS = Parameter("share of contaminants", (0, 1), mu=(-2, 0.5), sigma=0.5, fixed=timing.CONTAMINANTS)
LONGEST = Parameter("longest contaminant (s), without a deadline", link="log", scale=10, fixed=timing.LONGEST)
