import os
import subprocess
import sys

import pytest

from bayes_dl.engine.cache import make_pytensor_importable

SCORE = """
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
