"""Run the manual's pages, and store what their examples print and draw.

docs/internals/manual.md has the convention.
"""

import argparse
import importlib
import io
import pkgutil
import re
import runpy
import shlex
import shutil
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import pymc as pm
from matplotlib.figure import Figure
from printed import changed_words, contains, differences, measure_tolerances, words

import bayes_dl
from bayes_dl.cli import app
from bayes_dl.errors import ResultWarning
from bayes_dl.inference.seeds import stream

ROOT = Path(__file__).resolve().parents[2]
TOLERANCES = Path(__file__).resolve().with_name("tolerances")
EXAMPLE = re.compile(
    r"(?P<marks>(?:^<!-- not compared: .+ -->\n)*)"
    r"^```(?P<language>python|bash)\n(?P<code>(?s:.*?))^```\n"
    r"(?:\n```output\n(?P<output>(?s:.*?))^```\n)?"
    r"(?:\n!\[.*\]\((?P<figure>.*figures/.*\.png)\)\n)?",
    re.MULTILINE,
)
NOT_COMPARED = re.compile(r"<!-- not compared: (.+) -->")
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if EXAMPLE.search(page.read_text("utf-8"))
]
RERUNS = 20
FEWEST_RERUNS = 10
# These streams make simulated data, which are the same on every processor.
DATA_STREAMS = ("simulate", "recover")
NOT_A_NUMBER = re.compile(r"\b(nan|inf)\b", re.IGNORECASE)
PRINTED_WARNING = re.compile(r"^Warning:.*|Not converged.*", re.MULTILINE)
BETWEEN_OUTPUTS = "=====\n"


class PageError(Exception):
    """An example does not do what its page says, or cannot be stored."""


@dataclass(frozen=True)
class Outcome:
    """What one example did. `sampled` says whether it drew random numbers other than simulated data."""

    example: re.Match
    output: str
    warnings: list[str]
    figure: Figure | None
    sampled: bool

    @property
    def is_shown(self):
        return self.example["output"] is not None

    def compared(self, text):
        """The text without the paragraphs that the page marks as not compared."""
        phrases = NOT_COMPARED.findall(self.example["marks"])
        paragraphs = text.strip("\n").split("\n\n")
        kept = [each for each in paragraphs if not any(contains(each, phrase) for phrase in phrases)]
        return "\n\n".join(kept) + "\n"


def write_study(folder):
    with chdir(folder):
        runpy.run_path(ROOT / "docs/example_study.py")
    return folder


@contextmanager
def salted_samplers(salt):
    """Give every sampler other random numbers, unless the salt is 0, and leave simulated data as they are.

    Yields a list that grows whenever a sampler starts.
    """
    started = []
    sample = pm.sample

    def salted_stream(seed, *labels):
        if labels[0] in DATA_STREAMS:
            return stream(seed, *labels)
        started.append(labels)
        return stream(seed, *labels, salt) if salt else stream(seed, *labels)

    def salted_sample(*arguments, random_seed, **options):
        started.append("pm.sample")
        return sample(*arguments, random_seed=random_seed + salt, **options)

    # A module that was first imported during the run would keep the salted function for good.
    names = [found.name for found in pkgutil.walk_packages(bayes_dl.__path__, "bayes_dl.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    with ExitStack() as patches:
        patches.enter_context(patch.object(pm, "sample", salted_sample))
        for module in modules:
            if vars(module).get("stream") is stream:
                patches.enter_context(patch.object(module, "stream", salted_stream))
        yield started


def run_commands(code):
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "bayes-dl", f"Only bayes-dl is run. Put this line in an sh block: {line}"
        assert not app(arguments, standalone_mode=False), line


def run_page(page, study, salt=0):
    """The outcome of each of the page's examples, in a fresh copy of the study."""
    outcomes = []
    names = {"__name__": "__main__"}
    plt.switch_backend("agg")
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(shutil.copytree(study, scratch, dirs_exist_ok=True)),
        # Starting workers would cost more than these small fits do, and they would miss the salt.
        patch.dict("os.environ", LOKY_MAX_CPU_COUNT="1", COLUMNS="110"),
        salted_samplers(salt) as started,
    ):
        for example in EXAMPLE.finditer(page.read_text("utf-8")):
            started.clear()
            with redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", ResultWarning)
                if example["language"] == "python":
                    exec(compile(example["code"], page.name, "exec"), names)
                else:
                    run_commands(example["code"])
            text = printed.getvalue().replace(f"{Path.cwd()}/", "")
            output = "".join(f"{line.rstrip()}\n" for line in text.strip("\n").splitlines())
            messages = [str(each.message) for each in caught if issubclass(each.category, ResultWarning)]
            figure = plt.gcf() if plt.get_fignums() else None
            outcomes.append(Outcome(example, output, messages, figure, sampled=bool(started)))
            plt.close("all")
    return outcomes


def faults(outcome):
    """What no example may do: print NaN, give a warning that its page does not show, or lack its figure."""
    found = [f"It prints {word}." for word in NOT_A_NUMBER.findall(outcome.output)]
    messages = [message for message in outcome.warnings if outcome.compared(message).strip()]
    if outcome.is_shown:
        # A warning starts with the name of its model, which a printed fit has no need to repeat.
        hidden = [each for each in messages if not contains(outcome.output, each.split(": ", 1)[-1])]
    else:
        hidden = messages + PRINTED_WARNING.findall(outcome.compared(outcome.output))
    found += [f"The page does not show this warning: {message}" for message in hidden]
    if outcome.example["figure"] and outcome.figure is None:
        found.append("It draws no figure.")
    return found


def refuse(page, outcome, problems, advice):
    """Raise the problems of one example, if it has any."""
    if problems:
        parts = [f"In {page.name}:", outcome.example["code"], outcome.output, *problems, advice]
        raise PageError("\n".join(parts))


def tolerances_file(page):
    return TOLERANCES / f"{page.stem}.txt"


def read_tolerances(page, outputs):
    """The tolerances of each output, or None if those on file were measured for other words."""
    path = tolerances_file(page)
    stored = path.read_text("utf-8").split(BETWEEN_OUTPUTS) if path.exists() else []
    return stored if list(map(words, stored)) == list(map(words, outputs)) else None


def check(page, study, salt=0):
    """Raise a PageError unless every example does what the page shows."""
    advice = "If the change is meant, run tests/manual/examples.py on the page."
    outcomes = run_page(page, study, salt)
    for outcome in outcomes:
        problems = faults(outcome)
        figure = outcome.example["figure"]
        if figure and not (page.parent / figure).exists():
            problems.append(f"{figure} is not stored.")
        refuse(page, outcome, problems, advice)
    shown = [outcome for outcome in outcomes if outcome.is_shown]
    tolerances = read_tolerances(page, [each.compared(each.example["output"]) for each in shown])
    if tolerances is None:
        raise PageError(f"No tolerances were measured for the output that {page.name} shows. {advice}")
    for outcome, allowed in zip(shown, tolerances, strict=True):
        stored = outcome.compared(outcome.example["output"])
        refuse(page, outcome, differences(stored, outcome.compared(outcome.output), allowed), advice)


def measure(page, study, outcomes, reruns):
    """The tolerances of each shown output, from reruns. An example whose words depend on luck is refused."""
    advice = "That depends on the seed. Choose data or models with a clear verdict, or print less."
    outputs = [[outcome.compared(outcome.output)] for outcome in outcomes]
    # Without a sampler, a rerun could only repeat the first run.
    is_random = any(outcome.sampled for outcome in outcomes)
    for salt in range(1, reruns + 1):
        if sys.stderr.isatty():
            print(f"{page.name}: rerun {salt} of {reruns}", end="\r", file=sys.stderr)
        rerun = run_page(page, study, salt) if is_random else outcomes
        for again, earlier in zip(rerun, outputs, strict=True):
            earlier.append(again.compared(again.output))
            changes = changed_words(earlier[0], earlier[-1]) if again.is_shown else []
            refuse(page, again, faults(again) + changes, advice)
    return [
        measure_tolerances(texts, outcome.sampled)
        for outcome, texts in zip(outcomes, outputs, strict=True)
        if outcome.is_shown
    ]


def store(page, study, measure_again=False, reruns=RERUNS):
    """Write the examples' output and figures. Tolerances are measured only if none on file fit the words."""
    text = page.read_text("utf-8")
    outcomes = run_page(page, study)
    for outcome in outcomes:
        refuse(page, outcome, faults(outcome), "Nothing was stored.")
    outputs = [outcome.compared(outcome.output) for outcome in outcomes if outcome.is_shown]
    if not outputs:
        tolerances_file(page).unlink(missing_ok=True)
    elif measure_again or read_tolerances(page, outputs) is None:
        tolerances = measure(page, study, outcomes, reruns)
        tolerances_file(page).write_text(BETWEEN_OUTPUTS.join(tolerances), "utf-8")
    for outcome in reversed(outcomes):
        example = outcome.example
        if outcome.is_shown:
            text = text[: example.start("output")] + outcome.output + text[example.end("output") :]
        if example["figure"]:
            outcome.figure.savefig(page.parent / example["figure"], dpi=120, bbox_inches="tight")
    page.write_text(text, "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES, help="by default, all of them")
    parser.add_argument("--measure", action="store_true", help="measure the tolerances again")
    parser.add_argument("--reruns", type=int, default=RERUNS, help="fewer give wider tolerances")
    parser.add_argument("--salt", type=int, help="store nothing, but check with other random streams")
    options = parser.parse_args()
    if options.reruns < FEWEST_RERUNS:
        parser.error(f"With fewer than {FEWEST_RERUNS} reruns, the tolerances would let too much pass.")
    failed = []
    with tempfile.TemporaryDirectory() as study:
        write_study(study)
        for page in options.pages:
            start = time.process_time()
            try:
                if options.salt is None:
                    store(page.resolve(), study, options.measure, options.reruns)
                else:
                    check(page.resolve(), study, options.salt)
            except PageError as error:
                print(f"{error}\n")
                failed.append(page.name)
            print(f"{page.name}: {time.process_time() - start:.0f} CPU s", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
