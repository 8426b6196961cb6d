"""The glossary and the bibliography are what the package holds. As a script, this writes them."""

import re
from pathlib import Path

import pytest

from bayes_dl.modelling.citations import bibliography
from bayes_dl.report.glossary import all_terms

FOLDER = Path(__file__).parents[2] / "docs/reference"
NOTICE = "<!-- Written by tests/manual/test_generated_pages.py, from the package. -->"


def plain(text):
    """Keep text from being read as Markdown or as an equation."""
    return re.sub(r"([\\*_$<\[])", r"\\\1", text)


def glossary_page():
    entries = [f"**{plain(term.title)}.** {plain(term.meaning)}" for term in all_terms()]
    return ["# Glossary", "A report explains the terms that it uses in these same words.", *entries]


def bibliography_page():
    entries = []
    for work in sorted(bibliography().values(), key=lambda work: str(work).casefold()):
        before, italic, after = map(plain, work.entry_parts)
        if work.doi:
            address = f"https://doi.org/{work.doi}"
            after = after.replace(plain(address), f"<{address}>")
        entries.append(f"{before}*{italic}*{after}")
    opening = "These are the sources of the models and methods. A report lists those that your analysis used."
    return ["# Bibliography", opening, *entries]


PAGES = {"glossary.md": glossary_page, "bibliography.md": bibliography_page}


def text_of(name):
    title, *paragraphs = PAGES[name]()
    return "\n\n".join([title, NOTICE, *paragraphs]) + "\n"


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_current(name):
    assert (FOLDER / name).read_text("utf-8") == text_of(name), (
        f"Run python tests/manual/{Path(__file__).name}"
    )


if __name__ == "__main__":
    for name in PAGES:
        (FOLDER / name).write_text(text_of(name), "utf-8")
