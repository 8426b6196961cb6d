"""The guide to warnings lists exactly the codes that the package raises."""

import ast
import re
from collections import defaultdict
from pathlib import Path

from issue_codes import calls_that_make_issues, codes_of

ROOT = Path(__file__).parents[2]
# A Finding is an Issue with its place in the data, and a Remark becomes a Finding.
CLASSES = ("Issue", "Finding", "Remark")
# It gives the warnings of old files the codes that they would have today, from tables of its own.
MIGRATIONS = "bayes_dl/inference/migrations.py"


def raised_codes(trees):
    """The files that raise each code, and the places that make an issue with a code that cannot be seen."""
    files_of = defaultdict(set)
    unseen = []
    for call in calls_that_make_issues(trees, CLASSES):
        codes = codes_of(call.code, call.path, trees)
        if codes is None:
            unseen.append((call.path, call.code.lineno))
            continue
        for code in codes:
            files_of[code].add(call.path)
    return files_of, unseen


def says(tree, phrase):
    texts = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return any(isinstance(text, str) and phrase in text for text in texts)


def test_the_page_lists_each_code_once_with_words_from_where_it_is_raised():
    paths = ROOT.glob("bayes_dl/**/*.py")
    trees = {path.relative_to(ROOT).as_posix(): ast.parse(path.read_text("utf-8")) for path in paths}
    files_of, unseen = raised_codes(trees)
    assert [place for place in unseen if place[0] != MIGRATIONS] == [], "Write these codes out at the call."

    page = (ROOT / "docs/guides/warnings.md").read_text("utf-8")
    tables = "".join(re.findall(r"^\| Code.*\n((?:\|.*\n)+)", page, re.MULTILINE))
    first_cells = re.findall(r"^\| (.+?) \| .+ \|$", tables, re.MULTILINE)
    listed = re.findall(r'`(\w+)`(?: "(.+?)")?', " ".join(first_cells))
    assert {code for code, _ in listed} == set(files_of), "Bring docs/guides/warnings.md up to date."
    assert len(listed) == len(files_of), "A code is listed twice."
    assert [code for code, words in listed if not any(says(trees[f], words) for f in files_of[code])] == []


def test_codes_are_found_through_helpers_and_one_that_cannot_be_seen_is_reported():
    helpers = """
def note(text, code="default"):
    return Finding(code, NOTE, text)

class Sheet:
    def warn(self, code, text):
        self.add(note(text, code))
"""
    checks = """
CONSTANT = "constant"
Issue("plain", WARNING, "Text.")
Issue(code=CONSTANT, severity=WARNING, text="Text.")
sheet.warn("first" if odd else "second", "Text.")
sheet.warn(f"like_{paradigm}", "Text.")
Issue(table[key], WARNING, "Text.")
warnings.warn("no_code")
warn("no_code")
"""
    codes, unseen = raised_codes({"helpers": ast.parse(helpers), "checks": ast.parse(checks)})
    assert set(codes) == {"default", "plain", "constant", "first", "second", "like_PARADIGM"}
    assert unseen == [("checks", 7)]
