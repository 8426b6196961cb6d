"""The `bayes-dl` command. Its modules import the rest of the package only once a command runs."""

import gc
import sys
import warnings
from typing import Any

import typer

from bayes_dl._version import __version__
from bayes_dl.cli import (
    exporting,
    handouts,
    headroom,
    inspecting,
    prospective,
    searching,
    simulating,
    studying,
)
from bayes_dl.errors import InputError, ResultWarning

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    studying.analyze,
    studying.demo,
    inspecting.check,
    inspecting.models,
    headroom.headroom,
    searching.search,
    simulating.simulate,
    simulating.recover,
    prospective.power,
    prospective.design,
    prospective.assess,
    studying.report,
    exporting.draws,
    exporting.regressors,
    inspecting.fetch,
    handouts.handouts,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _top(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    """Fit, compare and generalize models of learning and deciding. Start with `bayes-dl demo`."""


def main() -> None:
    """Exit status: 0 when results were written, 2 for bad input, 1 for anything else."""
    # By default Python searches every library's objects for cycles many times, for a tenth of a short run.
    gc.set_threshold(10_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    usual = warnings.formatwarning

    def plain(message: Any, category: Any, *place: Any, **more: Any) -> str:
        return (
            f"Warning: {message}\n" if category is ResultWarning else usual(message, category, *place, **more)
        )

    warnings.formatwarning = plain
    try:
        app(prog_name="bayes-dl")
    except InputError as error:
        from bayes_dl.inference.progress import say

        say(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        sys.exit(f"Error: {error.strerror or error}{where}")
    finally:
        # Nor need it search them on the way out, which takes up to half a second.
        gc.freeze()
