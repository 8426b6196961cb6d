"""The options of `analyze` for richer populations, through the command."""

import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.api.analysis import rebuild
from bayes_dl.cli import app


@pytest.mark.slow
def test_a_mixture_is_reported_kept_and_rebuilt(igt, tmp_path):
    few, folder = igt.select(participant=igt.participants[:4]), tmp_path / "out"
    options = {"models": ["wsls"], "methods": "hierarchical", "seed": 1, "jobs": 1, "progress": False}
    first = bdl.analyze(few, out=folder, mixture=["wsls", "guess"], **options)
    saved = folder / "fits/igt.mixture.nc"
    shares, written = bdl.load(saved).shares, saved.stat().st_mtime_ns
    pd.testing.assert_series_equal(pd.read_csv(folder / "mixture_shares.csv")["share"], shares["share"])
    alone = first.tables["comparison"].query("criterion == 'log_evidence'")["value"].item()
    assert first.tables["mixture_evidence"].set_index("model").loc["wsls", "log_evidence"] == alone
    assert f"{shares['share'][0]:.0%}" in (folder / "report.html").read_text().split('id="mixture"')[1]
    assert "follow wsls" in " ".join(repr(first).split())

    again = bdl.analyze(few, out=folder, mixture=["wsls", "guess"], **options)
    assert saved.stat().st_mtime_ns == written
    pd.testing.assert_frame_equal(again.tables["mixture_shares"], first.tables["mixture_shares"])
    saved.write_bytes(b"damaged")
    damaged = rebuild(folder, 1, False)
    (left_out,) = [issue for issue in damaged.issues if issue.code == "fits_left_out"]
    assert "igt.mixture.nc" in left_out.text
    assert not (folder / "mixture_shares.csv").exists()


@pytest.mark.exhaustive
def test_the_flags_reach_the_fits(cohort, tmp_path):
    cohort.select(participant=cohort.participants[:4]).to_frame().to_csv(tmp_path / "study.csv", index=False)
    flags = ["--formula", "stay ~ group * session", "--spread", "shift ~ group", "--population", "correlated"]
    common = ["--model", "wsls", "--method", "hierarchical", "--seed", "1", "--jobs", "1"]
    arguments = ["analyze", str(tmp_path / "study.csv"), "--out", str(tmp_path / "out"), *common, *flags]
    app(arguments, standalone_mode=False)
    terms = pd.read_csv(tmp_path / "out/effects.csv").groupby("task")["term"].agg(set)
    assert terms["igt"] >= {"group[odd - even]", "ln sigma: group[odd - even]", "correlation[stay, shift]"}
    assert not any("task" in term for term in terms["igt"])
    assert terms["igt+sgt"] >= {"group[odd - even]:task[sgt - igt]", "correlation[stay on igt, shift on sgt]"}
    page = (tmp_path / "out/report.html").read_text()
    assert "LKJ(2)" in page and "logarithm of sigma" in page
