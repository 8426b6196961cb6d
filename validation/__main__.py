"""Run all the checks, or the named ones. BAYES_DL_DATA names the folder that holds `data/`."""

import warnings

from bayes_dl import ResultWarning
from benchmarks.printing import run_named
from validation import calibration, effects, evidence

if __name__ == "__main__":
    warnings.simplefilter("ignore", ResultWarning)
    run_named(
        __doc__,
        [
            *(calibration.individual, calibration.hierarchical),
            *(evidence.repeats, evidence.eight_parameters, evidence.two_modes),
            *(effects.splits, effects.planted, effects.clinical),
        ],
    )
