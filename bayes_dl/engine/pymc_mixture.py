from bayes_dl.engine.pymc_model import build_mixture  # noqa: F401  # BRIDGE
