"""`read` lives in `api.reading`."""

from importlib import import_module

read = import_module("bayes_dl.api.reading").read
