# BRIDGE: the whole module.
from bayes_dl.data.reading.conventions import conventions_of
from bayes_dl.paradigms import rivals_of

__all__ = ["conventions_of", "rivals_of"]
