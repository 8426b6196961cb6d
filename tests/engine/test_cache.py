import os
import subprocess
import sys
import tempfile

import pytest
from pytensor.configparser import parse_config_string

from bayes_dl.engine.cache import compile_scan, make_pytensor_importable

# Only numba keeps a cache, and it compiles the scan only where JAX is absent.
SCORE = """
import sys
sys.modules["jax"] = None
import bayes_dl as bdl
values = {"stay": 0.7, "shift": 0.6}
trials = bdl.simulate("wsls", "igt", parameters=values, n_participants=1, seed=1)
print(bdl.get_model("wsls").loglik(trials, values, engine=ENGINE).round(6).item())
"""


def score(engine, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTENSOR_FLAGS"}
    command = [sys.executable, "-c", SCORE.replace("ENGINE", repr(engine))]
    done = subprocess.run(command, env=inherited | environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return float(done.stdout)


@pytest.mark.parametrize("writable", [True, False])
def test_on_windows_the_cache_is_looked_for_in_the_local_profile(tmp_path, monkeypatch, writable):
    (folder := tmp_path / "PyTensor").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(os, "environ", {"LOCALAPPDATA": str(tmp_path)})
        patch.setattr(os, "access", lambda path, mode: (path == folder) == writable)
        patch.delitem(sys.modules, "pytensor", raising=False)
        make_pytensor_importable()
        assert ("PYTENSOR_FLAGS" in os.environ) != writable


@pytest.mark.parametrize("path", [r"C:\Users\O'Neil\Temp\tmp1", "/home/Smith,Jo/tmp", '/tmp/a "b" #1=2'])
def test_pytensor_reads_the_fallback_folder_as_it_is_called(monkeypatch, path):
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", {"PYTENSOR_FLAGS": "floatX=float64"})
        patch.setattr(os, "access", lambda path, mode: False)
        patch.setattr(tempfile, "mkdtemp", lambda: path)
        patch.setattr("atexit.register", lambda *arguments, **options: None)
        patch.delitem(sys.modules, "pytensor")
        make_pytensor_importable()
        flags = os.environ["PYTENSOR_FLAGS"]
    assert parse_config_string(flags) == {"floatX": "float64", "base_compiledir": path}


def test_without_jax_the_scan_goes_to_numba_and_says_so():
    def compile_by(backend):
        if backend == "jax":
            raise ModuleNotFoundError("No module named 'jax'")
        return backend

    with pytest.warns(UserWarning, match=r"can take a minute.*bayes-dl\[jax\]"):
        assert compile_scan(compile_by) == "numba"


@pytest.mark.exhaustive
def test_an_unwritable_or_damaged_cache_costs_only_time(tmp_path):
    # Nobody can write below a plain file, not even an administrator.
    (tmp_path / "file").touch()
    expected = score("fused", HOME=str(tmp_path / "file" / "home"))
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path / 'cache'}"}
    assert score("scan", **flags) == expected
    cached = list(tmp_path.rglob("*.nb[ic]"))
    for path in cached:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert cached and score("scan", **flags) == expected
