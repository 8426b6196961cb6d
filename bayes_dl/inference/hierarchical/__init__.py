"""The hierarchical method. docs/samplers.md explains why each part leaves the posterior unchanged."""

from bayes_dl.inference.hierarchical.fit import fit_hierarchical

__all__ = ["fit_hierarchical"]
