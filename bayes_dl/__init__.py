"""Bayesian models of learning in gambling tasks."""
