"""The number formatter, and the two renderers of blocks."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from bayes_dl.display.blocks import Bullets, Paragraph, TextTable
from bayes_dl.display.html import as_html
from bayes_dl.display.numbers import MINUS, bayes_factor, number, p_value, probability, rounded
from bayes_dl.display.text import as_text
from bayes_dl.report.terminal import analysis_blocks
from bayes_dl.report.wording.brief import in_brief


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (number, -1234.56, f"{MINUS}1,234.6"),
        (number, 0.01234, "0.012"),
        (number, -1e-9, "0.0000"),
        (number, 3.21e9, "3.2e+09"),
        (number, np.nan, ""),
        (probability, 1.0, "> 0.99"),
        (probability, 0.0, "< 0.01"),
        (p_value, 0.0321, "p = 0.032"),
        (p_value, 1e-9, "p < 0.001"),
        (bayes_factor, 36.4, "36"),
        (bayes_factor, np.inf, "over 1,000"),
        (bayes_factor, 1e-9, "under 0.001"),
        (bayes_factor, np.nan, ""),
    ],
)
def test_numbers(write, value, text):
    assert write(value) == text


def test_a_column_has_as_many_decimals_as_its_typical_size_needs():
    table = pd.DataFrame(
        {"whole": [1.0, np.nan], "small": [0.12345, 1.5], "large": [12.34, 99.0], "id": [2020, 7]}
    )
    assert rounded(table).to_numpy().tolist() == [["1", "0.123", "12.3", "2020"], ["", "1.500", "99.0", "7"]]


BLOCKS = [
    Paragraph("<b>text</b>\x1b[2J", "<i>Lead.</i>"),
    Bullets("<u>List</u>", [Paragraph("<s>item</s>")]),
    TextTable("<em>Title</em>", pd.DataFrame({"<br>": ["<hr>\x1b"], "n": [number(-1)]}), note="<q>Note</q>"),
]


def test_both_renderers_show_the_same_words_as_plain_text():
    page = BeautifulSoup(as_html(BLOCKS), "html.parser")
    assert not page.select("b, i, u, s, em, br, hr, q")
    on_page = page.get_text(" ").replace(MINUS, "-").split()
    assert as_text(BLOCKS).replace("</u>:", "</u>").split() == on_page
    assert "\x1b" not in as_text(BLOCKS)


def test_a_long_table_is_shown_by_its_ends():
    table = TextTable("", pd.DataFrame({"n": list("abcdefg")}))
    cells = BeautifulSoup(as_html([table], most_rows=4), "html.parser").select("td")
    assert [cell.text for cell in cells] == ["a", "b", "…", "f", "g"]


def test_the_terminal_ends_with_paragraphs_of_the_pages_answer(analysed, files, tmp_path):
    answer = in_brief(analysed)
    page = BeautifulSoup(files["report.html"], "html.parser")
    assert len(answer) == 4
    assert {str(paragraph) for paragraph in answer} <= {
        item.text.strip() for item in page.select("#answer li")
    }
    assert as_text(answer) in as_text(analysis_blocks(analysed, tmp_path))


def test_printing_a_result_does_not_import_matplotlib():
    code = (
        "import sys, bayes_dl.api.results, bayes_dl.report.terminal; assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
