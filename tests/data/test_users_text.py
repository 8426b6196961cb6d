import csv
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_dl.data.text import atomic_path, file_name, printable, write_csv


def test_text_is_escaped_and_numbers_are_not(tmp_path):
    frame = pd.DataFrame(
        {
            "=name": ["=1+1", "-2", "Zoë", None],
            "number": [-1.5, 2, 3, 4],
            "mixed": [-1, "@a", " +b", "x\r=y"],
        },
        index=pd.CategoricalIndex(["+a", "b", "c", "d"], name="id"),
    )
    write_csv(frame, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["id", "'=name", "number", "mixed"],
            ["'+a", "'=1+1", "-1.5", "-1"],
            ["b", "'-2", "2.0", "'@a"],
            ["c", "Zoë", "3.0", "' +b"],
            ["d", "", "4.0", "x\r=y"],
        ]
    assert frame.iloc[0, 0] == "=1+1"


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    target = tmp_path / "fit.nc"
    with atomic_path(target) as temporary:
        temporary.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("fit.nc", "old")]


@given(st.sets(st.text(max_size=300)))
def test_file_names_are_safe_and_distinct(texts):
    texts |= {"igt", "IGT", "Igt", "a/b", "a_b", "a\\b", "..", "", "con", "NUL", "é", "e\u0301", "x" * 300}
    texts |= {file_name(text) for text in texts}
    names = {file_name(text).lower() for text in texts}
    assert len(names) == len(texts)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9_~-]{0,59}", name) for name in names)
    assert not names & {"con", "nul"}


def test_plain_names_stay_readable():
    assert file_name("igt") == "igt"
    assert file_name("PU-DEL-TIC").startswith("PU-DEL-TIC~")


def test_printable_spells_out_what_a_terminal_would_obey():
    assert printable("Zoë\x1b[2J\n\x9b\u202e") == r"Zoë\x1b[2J\n\x9b\u202e"
