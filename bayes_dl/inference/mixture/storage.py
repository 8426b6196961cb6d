# BRIDGE
from bayes_dl.inference.storage import load_record as load_fit_or_mixture  # noqa: F401
from bayes_dl.inference.storage import save_record as save_mixture  # noqa: F401
