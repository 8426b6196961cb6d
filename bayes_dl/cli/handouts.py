"""`handouts`: the students' copies of a course's notebooks."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from bayes_dl.cli.options import Out
from bayes_dl.errors import InputError, count

TAG = "solution"
HEADING = re.compile(r"^(\*\*|#+ *)Solutions?\b", re.MULTILINE)


def handouts(
    lessons: Annotated[Path, Argument(help="A folder of notebooks, such as notebooks/teaching, or one.")],
    out: Out,
) -> None:
    """Write the students' copies of lessons, without solutions or outputs."""
    paths = sorted(lessons.glob("*.ipynb")) if lessons.is_dir() else [lessons]
    if not (paths and lessons.exists()):
        raise InputError(f"There are no notebooks at {lessons}. The course is in notebooks/teaching.")
    # Everything is checked before anything is written, so a refusal leaves no half of a course.
    copies = {out / path.name: _students_copy(path) for path in paths}
    if not any(solutions for _, solutions in copies.values()):
        raise InputError(f"No cell in {lessons} is tagged {TAG!r}, so there is nothing to take out.")
    for target, (text, _) in copies.items():
        if target.exists() and target.read_bytes() != text:
            raise InputError(
                f"{target} exists, and may be an original or someone's work. Give --out a new folder."
            )
    out.mkdir(parents=True, exist_ok=True)
    for target, (text, solutions) in copies.items():
        target.write_bytes(text)
        print(f"Wrote {target}, without {count(solutions, 'solution')}")


def _students_copy(path: Path) -> tuple[bytes, int]:
    """Return the file's new contents, and how many solutions gave way to an empty cell."""
    try:
        notebook = json.loads(path.read_bytes())
        cells, solutions = _without_solutions(notebook["cells"], path)
        # The rest of the metadata can hold outputs: widgets keep their state there.
        kept = {key: value for key, value in notebook["metadata"].items() if key == "kernelspec"}
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} cannot be read as a Jupyter notebook.") from error
    cells = [cell | {"id": f"cell-{number}"} for number, cell in enumerate(cells, 1)]
    copy = {"cells": cells, "metadata": kept, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(copy, indent=1).encode() + b"\n", solutions


def _without_solutions(cells: list[dict[str, Any]], path: Path) -> tuple[list[dict[str, Any]], int]:
    """Return the cells with an empty one in place of each run of solution cells, and the number of runs."""
    kept = []
    solutions = 0
    in_solution = False
    for number, cell in enumerate(cells, 1):
        tagged = TAG in (tag.lower() for tag in cell["metadata"].get("tags", ()))
        if tagged and not in_solution:
            kept.append(_not_run({"cell_type": "code", "source": ["# Your answer"]}))
            solutions += 1
        elif not tagged:
            if HEADING.search("".join(cell["source"])):
                raise InputError(
                    f"Cell {number} of {path} is headed 'Solution' but is not tagged {TAG!r}, so students "
                    "would see it. Tag it, and the other cells of that solution."
                )
            kept.append(_not_run(cell))
        in_solution = tagged
    return kept, solutions


def _not_run(cell: dict[str, Any]) -> dict[str, Any]:
    """No output is kept, because any cell's may show what a solution computed."""
    bare: dict[str, Any] = {**cell, "metadata": {}}
    return bare | {"execution_count": None, "outputs": []} if cell["cell_type"] == "code" else bare
