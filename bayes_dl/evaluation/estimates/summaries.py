# BRIDGE: the whole module.
from bayes_dl.evaluation.estimates.population import population_table  # noqa: F401
from bayes_dl.evaluation.table_spec import INTERVAL  # noqa: F401
