"""Fitting: maximum likelihood, per-participant posteriors, and the hierarchical model."""
