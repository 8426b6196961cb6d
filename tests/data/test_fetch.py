"""Downloads, from a server on this machine that holds made-up files."""

import hashlib
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from bayes_dl.api.reading import fetch
from bayes_dl.data import fetch as module
from bayes_dl.data.fetch import DATA_SETS
from bayes_dl.errors import InputError


@pytest.fixture(autouse=True)
def closed_port(monkeypatch):
    """Point every data set at a port where nothing listens, so that no test can reach the real address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/"
        monkeypatch.setattr(module, "DATA_SETS", {k: replace(v, url=url) for k, v in DATA_SETS.items()})
        yield


@pytest.fixture
def served(tmp_path, closed_port):
    folder = tmp_path / "served"
    folder.mkdir()
    hashes = {}
    for person, file in enumerate(DATA_SETS["ahn2014"].groups.values()):
        decks = np.random.default_rng(person).integers(1, 5, 30)
        lines = [f"{i}\t{deck}\t50\t{0 if i % 3 else 25}\t{person}\n" for i, deck in enumerate(decks, 1)]
        content = "".join(["trial\tdeck\tgain\tloss\tsubjID\n", *lines]).encode()
        (folder / file).write_bytes(content)
        hashes[file] = hashlib.sha256(content).hexdigest()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        module.DATA_SETS["ahn2014"] = replace(DATA_SETS["ahn2014"], url=url, files=hashes)
        yield folder
        server.shutdown()


def test_files_are_downloaded_once_and_cited(served, tmp_path, capsys):
    trials = fetch("ahn2014", folder=tmp_path)
    assert trials.covariates["group"].to_dict() == {"0": "control", "1": "heroin", "2": "amphetamine"}
    assert "Frontiers in Psychology 5:849" in capsys.readouterr().out
    for file in served.iterdir():
        file.unlink()
    assert fetch("AHN2014", folder=tmp_path).to_frame().equals(trials.to_frame())


def test_a_wrong_or_absent_download_is_not_kept(served, tmp_path):
    (served / "IGTdata_heroin.txt").write_text("something else")
    with pytest.raises(InputError, match="wrong hash"):
        fetch("ahn2014", folder=tmp_path)
    (served / "IGTdata_heroin.txt").unlink()
    with pytest.raises(InputError, match="answered 404"):
        fetch("ahn2014", folder=tmp_path)
    assert [path.name for path in (tmp_path / "ahn2014").iterdir()] == ["IGTdata_healthy_control.txt"]


def test_an_edited_file_is_not_overwritten(served, tmp_path):
    fetch("ahn2014", folder=tmp_path)
    edited = tmp_path / "ahn2014/IGTdata_heroin.txt"
    edited.write_text("mine")
    with pytest.raises(InputError, match="differ from the published ones: IGTdata_heroin"):
        fetch("ahn2014", folder=tmp_path)
    assert edited.read_text() == "mine"


def test_offline_the_message_says_where_to_put_the_files(tmp_path):
    with pytest.raises(InputError, match=r"no connection.*by hand.*wi_95\.csv") as error:
        fetch("steingroever2015", folder=tmp_path)
    assert str(tmp_path / "steingroever2015") in str(error.value)


def test_an_unknown_name_lists_the_choices(tmp_path):
    with pytest.raises(InputError, match="ahn2014, steingroever2015"):
        fetch("igt_sgt", folder=tmp_path)


@pytest.mark.filterwarnings("ignore:Some runs are identical", "ignore:One deck was chosen")
@pytest.mark.parametrize(("name", "participants"), [("ahn2014", 129), ("steingroever2015", 617)])
def test_the_pinned_hashes_are_those_of_the_real_files(real, name, participants):
    assert len(fetch(name, folder=real / "data").participants) == participants
