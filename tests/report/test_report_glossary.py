import re

import pytest
from bs4 import BeautifulSoup

from bayes_dl.report.glossary import Glossary, all_terms, anchor_of

TERMS = all_terms()


def parsed(html):
    return BeautifulSoup(html, "html.parser")


def test_the_glossary_has_the_terms_that_the_page_links_to_and_no_others(files):
    page = parsed(files["report.html"])
    entries = {f"#{entry['id']}" for entry in page.select("#glossary dl div")}
    assert {link["href"] for link in page.select("a.term")} == entries
    assert {"#term-evidence", "#term-bayes-factor", "#term-g", "#term-msd"} <= {
        link["href"] for link in page.select("#answer a.term")
    }
    assert page.select_one("#criteria td a[href='#term-aic-bic-and-mdl']")


def test_no_sentence_uses_a_columns_name_as_a_word(files):
    sentences = parsed(files["report.html"]).select("#answer li, #diagnostics li, figcaption, .note")
    assert not [s.text for s in sentences if re.search("elpd|log_evidence", s.text, re.IGNORECASE)]


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("By BIC, and again by BIC or AIC, the MSD is low.", ["BIC", "MSD"]),
        ("Protected exceedance and Log evidence", ["Protected exceedance", "Log evidence"]),
        ("a_prior, my-BIC, much less, sigma2", []),
        ("<b>prior</b> & {0} &mu;", ["prior", "mu"]),
    ],
)
def test_first_mentions_are_linked_and_text_stays_text(text, links):
    html = parsed(Glossary().linked(text))
    assert html.text == text and [tag.text for tag in html.find_all()] == links


def test_each_term_has_its_own_anchor_and_no_group_of_its_own():
    assert len({anchor_of(term) for term in TERMS}) == len(TERMS)
    assert not any(re.compile(term.pattern).groups for term in TERMS)
