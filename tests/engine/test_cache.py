import os
import subprocess
import sys

import pytest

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
