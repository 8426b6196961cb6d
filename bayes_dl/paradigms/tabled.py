# BRIDGE: the whole module. Import TableTask from bayes_dl.authoring.
from bayes_dl.authoring import TableTask as TabledTask

__all__ = ["TabledTask"]
