"""Every notebook runs. As a script, this runs the named notebooks and stores their outputs."""

import json
import re
import sys
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*/*.ipynb"))
LOCAL_PATH = re.compile(r"/(home|root|tmp|Users|work)/|site-packages|[A-Z]:\\\\Users")


def execute(path, folder):
    import nbclient
    import nbformat

    notebook = nbformat.read(path, as_version=4)
    options = {"record_timing": False, "coalesce_streams": True, "timeout": 900}
    return nbclient.execute(notebook, cwd=str(folder), **options)


def without_pictures(notebook):
    return re.sub(r'"image/png": "[^"]*"', "", json.dumps(notebook))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_stored_with_outputs_and_no_local_path(path):
    notebook = json.loads(path.read_text("utf-8"))
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert not LOCAL_PATH.search(without_pictures(notebook))


@pytest.mark.manual
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_runs(request, monkeypatch, tmp_path, path):
    # Idle BLAS threads spin, and take the core of the test that runs beside this one.
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    if "BAYES_DL_DATA" in path.read_text("utf-8"):
        request.getfixturevalue("real")
    assert not LOCAL_PATH.search(without_pictures(execute(path, tmp_path)))


if __name__ == "__main__":
    import tempfile

    import nbformat

    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            nbformat.write(execute(name, scratch), name)
