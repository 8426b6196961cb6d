"""The hierarchical method. docs/internals/samplers.md explains why each part keeps the posterior."""

from bayes_dl.inference.hierarchical.fit import fit_hierarchical, sampling_task

__all__ = ["fit_hierarchical", "sampling_task"]
