"""The benchmarks and the validation are too long to run here, but must keep up with the package."""

import importlib
import shlex

import pytest
from typer.main import get_command

from bayes_dl import cli
from benchmarks.features import FEATURES


@pytest.mark.parametrize("script", ["benchmarks.timing", "benchmarks.prospective", "validation.__main__"])
def test_the_scripts_import(script):
    assert importlib.import_module(script).__doc__


@pytest.mark.parametrize("feature", [each for each in FEATURES if each.command], ids=lambda each: each.name)
def test_timed_commands_use_flags_that_exist(feature):
    name, *words = shlex.split(feature.command)
    command = get_command(cli.app).commands[name]
    flags = {flag for parameter in command.params for flag in parameter.opts}
    assert {word for word in words if word.startswith("--")} <= flags
