"""Probabilistic reversal: one of two options usually wins, and they swap without warning."""
