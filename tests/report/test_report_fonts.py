"""Names in scripts that matplotlib's own font lacks."""

import io
import shutil
import subprocess
import warnings

import matplotlib
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure

from bayes_dl import plots
from bayes_dl.inference.workers import Workers
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.figures import draw_charts

NAMES = {"zh-cn": "爱荷华", "ja": "ギャンブル課題", "ko": "도박 과제"}


def ranking(name):
    models = [f"{name} (b)", "plain"]
    return pd.DataFrame({"task": name, "model": models, "criterion": "bic", "delta": [7, 0], "delta_se": 2})


def name_in(language):
    """Fontconfig says whether there is a font, so that a failure to find it is not a skip."""
    if not (shutil.which("fc-list") and subprocess.check_output(["fc-list", f":lang={language}"])):
        pytest.skip(f"no font for {language}")
    return NAMES[language]


def draw(name):
    ax = plots.comparison(ranking(name), ax=Figure().add_subplot())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ax.figure.savefig(io.BytesIO(), format="png")
    return ax


@pytest.mark.parametrize("language", NAMES)
def test_names_are_drawn_with_no_glyph_missing_and_no_setting_changed(language):
    settings, fonts = matplotlib.rcParams.copy(), list(font_manager.fontManager.ttflist)
    plain, named = draw(name_in(language)).get_yticklabels()
    assert named.get_fontproperties().get_file() and not plain.get_fontproperties().get_file()
    assert matplotlib.rcParams.copy() == settings and font_manager.fontManager.ttflist == fonts


def test_without_a_font_matplotlib_still_says_what_is_missing():
    with pytest.raises(UserWarning, match="missing from font"):
        draw("\U000dfff0")  # unassigned, so no font has it


def test_a_pdf_embeds_a_systems_font_as_outlines():
    parts = [ranking(name) for name in ("igt", "igt → sgt", name_in("ja"))]
    charts = [chart for part in parts for chart in charts_by_group("ranking", "", plots.comparison, [part])]
    plain, usual, borrowed = (drawing.pdf for drawing in draw_charts(charts, Workers(1)).values())
    assert b"/CIDFontType2" in plain and b"/Type3" not in plain
    assert b"/CIDFontType2" in usual and b"/Type3" not in usual
    assert b"/Type3" in borrowed and b"/CIDFontType2" not in borrowed
