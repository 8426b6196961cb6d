import json
import re
import shutil
from pathlib import Path

import pytest

from bayes_dl.cli import app
from bayes_dl.errors import InputError

COURSE = Path(__file__).parents[2] / "notebooks" / "teaching"
LESSONS = sorted(COURSE.glob("*.ipynb"))


def handouts(lessons, out):
    app(["handouts", str(lessons), "--out", str(out)], standalone_mode=False)


def sources(path):
    return ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def lesson(path, *cells, **metadata):
    path.write_text(json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}))
    return path


def text(source, *tags):
    return {"cell_type": "markdown", "source": source, "metadata": {"tags": tags}}


@pytest.fixture(scope="module")
def students(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course") / "students"
    handouts(COURSE, folder)
    return folder


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_copy_is_the_lesson_and_its_questions_and_nothing_else(students, path):
    """Judged by the text and not by the tags, so that a forgotten tag fails."""
    original = sources(path)
    first = next(i for i, source in enumerate(original) if "**Exercise 1.**" in source)
    expected = [*original[: first + 1], "# Your answer"]
    for number in (2, 3):
        (question,) = (source for source in original if source.startswith(f"**Exercise {number}.**"))
        expected += [question, "# Your answer"]
    assert sources(students / path.name) == expected
    assert not re.search("solution|output_type", (students / path.name).read_text(), re.IGNORECASE)
    assert expected[0].split("\n\n")[1].startswith("**On Colab.**")


def test_jupyter_accepts_the_copies(students):
    nbformat = pytest.importorskip("nbformat")
    for path in LESSONS:
        nbformat.validate(json.loads((students / path.name).read_bytes()))


def test_an_answer_is_not_left_in_a_later_output_or_a_widget(tmp_path):
    shown = [{"output_type": "stream", "name": "stdout", "text": "forty-two"}]
    later = {"cell_type": "code", "source": "print(x)", "metadata": {}, "outputs": shown}
    cells = text("質問"), text("forty-two", "Solution"), later
    handouts(lesson(tmp_path / "own.ipynb", *cells, widgets={"state": "forty-two"}), tmp_path / "out")
    assert sources(copy := tmp_path / "out" / "own.ipynb") == ["質問", "# Your answer", "print(x)"]
    assert "forty-two" not in copy.read_text()


def test_neither_the_originals_nor_a_students_work_are_replaced(tmp_path):
    course, out = shutil.copytree(COURSE, tmp_path / "course"), tmp_path / "out"
    handouts(course, out)
    handouts(course, out)
    (out / LESSONS[0].name).unlink()
    (out / LESSONS[-1].name).write_text("my answers")
    for folder in (course, out):
        before = contents(folder)
        with pytest.raises(InputError, match="a new folder"):
            handouts(course, folder)
        assert contents(folder) == before


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([text("a", "solution"), text("Exercise\n\n**Solution.** 42")], "Cell 2 .* not tagged"),
        ([text("The answer is 42")], "nothing to take out"),
        (["no cell"], "cannot be read"),
        (None, "no notebooks"),
    ],
)
def test_what_cannot_be_handed_out_is_refused(tmp_path, cells, words):
    if cells:
        lesson(tmp_path / "own.ipynb", *cells)
    with pytest.raises(InputError, match=words):
        handouts(tmp_path, tmp_path / "out")
    assert not (tmp_path / "out").exists()
