# BRIDGE
from bayes_dl.evaluation.people import People as People
from bayes_dl.evaluation.people import drawn as drawn
