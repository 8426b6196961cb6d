"""Bayesian models of how people learn and decide, trial by trial.

    import bayes_dl as bdl

    trials = bdl.read("study.csv")
    fits = bdl.fit_models(trials.select(task="igt"), bdl.AHN_2008, method="individual", seed=1)
    bdl.compare(fits)
    bdl.generalize(fits, trials.select(task="sgt"))

The names in `__all__`, and the objects that they return, are the public interface. So are
`plots`, `teaching`, `authoring` and the agents in `paradigms`. Other modules are internal.
"""

import sys

import lazy_loader

from bayes_dl import _source  # noqa: F401 (it notes the time of this import)

# Names are listed in __init__.pyi and imported on first use, so that the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# This module is part of reticulate, so R runs this Python.
if "rpytools" in sys.modules:
    from bayes_dl.api.r_bridge import connect

    connect(sys.modules[__name__])
