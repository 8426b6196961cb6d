"""Searching a library of rules for the model that explains a study best."""
