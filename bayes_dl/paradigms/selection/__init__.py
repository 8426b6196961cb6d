"""Probabilistic selection: learn the better symbol in each of three pairs."""
