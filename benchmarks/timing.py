"""Time the features, each from a new process with no compiled code to reuse, and print them as they end.

BAYES_DL_DATA names the folder that holds `data/`. All of them under five seeds take hours.
"""

import argparse
import itertools
import shlex
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_dl import ResultWarning
from benchmarks.features import FEATURES, Feature, Input
from benchmarks.measuring import Row, in_new_python, over_seeds
from benchmarks.printing import markdown

COMMAND = "import sys; from bayes_dl.cli import main; sys.argv[1:] = {words!r}; main()"
SIZES = ("small", "large")
ROUTES = ("python", "command")


@cache
def _rows(given: Input) -> pd.DataFrame:
    return given.rows()


def _reading(given: Input) -> dict[str, object]:
    return {"paradigm": given.paradigm} | ({"scale": given.scale} if given.scale else {})


def _python(code: str, given: Input, seed: int) -> str:
    """Put before the code what gives it its `trials` and its `fit`."""
    lines = ["import bayes_dl as bdl"]
    if "trials" in code:
        lines.append(f"trials = bdl.read('trials.csv', **{_reading(given)!r})")
    if "(fit" in code or code.startswith("fit."):
        lines.append("fit = bdl.load('fit.nc')")
    return "\n".join([*lines, code.format(seed=seed)])


def _script(feature: Feature, given: Input, route: str, seed: int) -> str:
    if route == "python":
        return _python(feature.python, given, seed)
    flags = " ".join(f"--{name} {value}" for name, value in _reading(given).items())
    return COMMAND.format(words=shlex.split(feature.command.format(seed=seed, reading=flags)))


@cache
def _prepared(given: Input, before: str, commit: str | None) -> tempfile.TemporaryDirectory[str]:
    """Return a folder with the trials and what `before` makes of them. Many features start from one."""
    folder = tempfile.TemporaryDirectory()
    _rows(given).to_csv(Path(folder.name) / "trials.csv", index=False)
    if before:
        in_new_python(_python(before, given, seed=1), commit, folder.name)
    return folder


def _time(feature: Feature, given: Input, route: str, seed: int, commit: str | None) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(_prepared(given, feature.before, commit).name, folder, dirs_exist_ok=True)
        return in_new_python(_script(feature, given, route, seed), commit, folder)


def _measured(feature: Feature, given: Input, route: str, seeds: range, against: str | None) -> Row:
    """Alternate between the two versions, so that a machine whose speed drifts is fair to both."""
    ours = []
    theirs = []
    for seed in seeds:
        ours.append(_time(feature, given, route, seed, None))
        if against:
            try:
                theirs.append(_time(feature, given, route, seed, against))
            except subprocess.CalledProcessError:
                # The other version may lack the feature.
                against = None
    row = over_seeds(ours)
    if against:
        row |= over_seeds([{f"{name} then": then[name] for name in ("CPU s", "seconds")} for then in theirs])
        now, then = (np.median([run["CPU s"] for run in runs]) for runs in (ours, theirs))
        row["share of the CPU time then"] = now / then
    return row


def timings(options: argparse.Namespace) -> Iterator[Row]:
    chosen = [feature for feature in FEATURES if feature.name in options.names or not options.names]
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for feature, size, route in itertools.product(chosen, options.size or SIZES, options.via or ROUTES):
        given = getattr(feature, size)
        if given and getattr(feature, route):
            label = {"feature": feature.name, "input": given.title, "through": route}
            yield label | _measured(feature, given, route, seeds, options.against)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=[feature.name for feature in FEATURES])
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--via", action="append", choices=ROUTES)
    parser.add_argument("--seeds", type=int, default=5, help="how many seeds")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--against", metavar="COMMIT", help="also time this commit, turn by turn")
    warnings.simplefilter("ignore", ResultWarning)
    rows = []
    for row in timings(parser.parse_args()):
        rows.append(row)
        print(markdown([row]).splitlines()[-1], flush=True)
    print(f"\n{markdown(rows)}")


if __name__ == "__main__":
    main()
