"""Bayesian models of how people learn and decide, trial by trial.

    import bayes_dl as bdl

    trials = bdl.read("study.csv")
    fits = bdl.fit_models(trials.select(task="igt"), bdl.AHN_2008, method="individual", seed=1)
    bdl.compare(fits)
    bdl.generalize(fits, trials.select(task="sgt"))

The names in `__all__`, and the objects that they return, are the public interface. Modules are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayes_dl._version import __version__

if TYPE_CHECKING:
    from bayes_dl.api.analysis import analyze
    from bayes_dl.api.evaluate import behaviour, compare, generalize
    from bayes_dl.api.fits import fit, fit_models, from_pymc, load
    from bayes_dl.api.mixture import fit_mixture
    from bayes_dl.api.model import AHN_2008, get_model
    from bayes_dl.api.one_person import load_reference
    from bayes_dl.api.power import power
    from bayes_dl.api.reading import fetch, read
    from bayes_dl.api.simulation import recover, simulate
    from bayes_dl.api.task_design import design
    from bayes_dl.errors import InputError, ResultWarning
    from bayes_dl.inference.bridge import bridge_sample
    from bayes_dl.modelling.agent import Agent
    from bayes_dl.modelling.paradigm import Paradigm
    from bayes_dl.modelling.parameter import Parameter
    from bayes_dl.modelling.rule import Rule
    from bayes_dl.paradigms.tasks import get_task

# Names are imported on first use, so that the command starts at once.
_HOMES = {
    "api.analysis": ["analyze"],
    "api.evaluate": ["behaviour", "compare", "generalize"],
    "api.fits": ["fit", "fit_models", "from_pymc", "load"],
    "api.mixture": ["fit_mixture"],
    "api.model": ["AHN_2008", "get_model"],
    "api.one_person": ["load_reference"],
    "api.power": ["power"],
    "api.task_design": ["design"],
    "api.simulation": ["recover", "simulate"],
    "api.reading": ["fetch", "read"],
    "errors": ["InputError", "ResultWarning"],
    "inference.bridge": ["bridge_sample"],
    "modelling.agent": ["Agent"],
    "modelling.paradigm": ["Paradigm"],
    "modelling.rule": ["Rule"],
    "paradigms.tasks": ["get_task"],
    "modelling.parameter": ["Parameter"],
}
__all__ = [
    "AHN_2008",
    "Agent",
    "InputError",
    "Paradigm",
    "Parameter",
    "ResultWarning",
    "Rule",
    "__version__",
    "analyze",
    "behaviour",
    "bridge_sample",
    "compare",
    "design",
    "fetch",
    "fit",
    "fit_mixture",
    "fit_models",
    "from_pymc",
    "generalize",
    "get_model",
    "get_task",
    "load",
    "load_reference",
    "power",
    "read",
    "recover",
    "simulate",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"bayes_dl.{module}"), name)
    raise AttributeError(f"module 'bayes_dl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
