# BRIDGE
from bayes_dl.inference.tree import scored_coordinates  # noqa: F401
