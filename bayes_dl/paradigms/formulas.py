# BRIDGE: the whole module. Import from bayes_dl.authoring.
from bayes_dl.authoring import power, towards

__all__ = ["power", "towards"]
