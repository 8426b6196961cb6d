# BRIDGE: the whole module. Import from bayes_dl.modelling.runs.
from bayes_dl.modelling.runs import Layout, Runs, joined

__all__ = ["Layout", "Runs", "joined"]
