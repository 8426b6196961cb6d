"""The manual's examples run, and print what their pages show.

As a script, this runs the named pages and stores their output and figures. docs/internals/manual.md has
the convention.
"""

import io
import re
import runpy
import shlex
import shutil
import sys
import tempfile
import time
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import pytest

from bayes_dl.cli import app

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = re.compile(
    r"^```(?P<language>python|bash)\n(?P<code>(?s:.*?))^```\n"
    r"(?:\n```output\n(?P<output>(?s:.*?))^```\n)?"
    r"(?:\n!\[.*\]\((?P<figure>.*figures/.*\.png)\)\n)?",
    re.MULTILINE,
)
# On another processor a close verdict or a warning may fall the other way, and take its words with it.
CHANGEABLE = 1 / 3
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if EXAMPLE.search(page.read_text("utf-8"))
]


def write_study(folder):
    with chdir(folder):
        runpy.run_path(ROOT / "docs/example_study.py")
    return folder


def run_commands(code):
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "bayes-dl", f"Only bayes-dl is run. Put this line in an sh block: {line}"
        assert not app(arguments, standalone_mode=False), line


def run_page(page, study):
    """Each example with what it printed and the figure that it drew, in a fresh copy of the study."""
    results, names = [], {"__name__": "__main__"}
    plt.switch_backend("agg")
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(shutil.copytree(study, scratch, dirs_exist_ok=True)),
        # Starting workers would cost more than these small fits do.
        patch.dict("os.environ", LOKY_MAX_CPU_COUNT="1", COLUMNS="110"),
    ):
        for example in EXAMPLE.finditer(page.read_text("utf-8")):
            with redirect_stdout(io.StringIO()) as printed:
                if example["language"] == "python":
                    exec(compile(example["code"], page.name, "exec"), names)
                else:
                    run_commands(example["code"])
            text = printed.getvalue().replace(f"{Path.cwd()}/", "")
            output = "".join(f"{line.rstrip()}\n" for line in text.strip("\n").splitlines())
            results.append((example, output, plt.gcf() if plt.get_fignums() else None))
            plt.close("all")
    return results


def words(output):
    """Numbers and the order of rows are left out, since another processor's rounding moves a sampler."""
    return set(re.findall(r"[^\W\d_]{2,}", output))


def check(page, study):
    for example, output, figure in run_page(page, study):
        advice = f"{example['code']}\nIf the change is meant, run this file on {page.name}."
        if example["output"] is not None:
            shown = words(example["output"])
            assert len(shown - words(output)) <= CHANGEABLE * len(shown), f"It prints\n{output}\n{advice}"
        if example["figure"]:
            assert figure and (page.parent / example["figure"]).exists(), f"No figure from\n{advice}"


def store(page, study):
    text = page.read_text("utf-8")
    for example, output, figure in reversed(run_page(page, study)):
        if example["output"] is not None:
            text = text[: example.start("output")] + output + text[example.end("output") :]
        if example["figure"]:
            figure.savefig(page.parent / example["figure"], dpi=120, bbox_inches="tight")
    page.write_text(text, "utf-8")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.mark.manual
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(study, page):
    check(page, study)


def test_stale_output_fails_until_it_is_stored(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nprint('new words')\n```\n\n```output\nold words\n```\n\nProse.\n", "utf-8")
    with pytest.raises(AssertionError, match="It prints"):
        check(page, tmp_path)
    store(page, tmp_path)
    check(page, tmp_path)
    assert page.read_text("utf-8").endswith("```output\nnew words\n```\n\nProse.\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_study(folder)
        for chosen in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
            start = time.process_time()
            store(chosen, folder)
            print(f"{chosen.name}: {time.process_time() - start:.0f} CPU s", flush=True)
