"""The guide to warnings is found by the words that it quotes, so the package must still say them."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_quoted_phrase_is_in_a_message():
    (page,) = ROOT.glob("docs/**/warnings.md")
    first_cells = re.findall(r'^\| (".*?") \|', page.read_text("utf-8"), re.MULTILINE)
    quoted = re.findall(r'"(.*?)"', " ".join(first_cells))
    strings = "\n".join(
        node.value
        for path in ROOT.glob("bayes_dl/**/*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    assert quoted
    assert [phrase for phrase in quoted if phrase not in strings] == []
