"""References, and the methods as files for Word, LaTeX and BibTeX."""

import io
import re
import tomllib
from dataclasses import replace

import docx
import pytest

import bayes_dl as bdl
from bayes_dl.display.blocks import References
from bayes_dl.modelling.card import built_in_cards
from bayes_dl.modelling.citations import bibliography, models_folder
from bayes_dl.report.manuscript import manuscript_files
from bayes_dl.report.sections.methods import methods_section

RULES = '[rules]\nutility = "EU"\nlearning = "DEL"\nchoice = "TIC"\n'


def model_of(tmp_path, lines):
    card = tmp_path / "mine.toml"
    card.write_text(f"{lines}\n{RULES}", "utf-8")
    return bdl.get_model(card)._definition


def files_of(study, **models):
    blocks = methods_section(replace(study, models=study.models | models))
    return blocks, {name.partition("/")[2]: content for name, content in manuscript_files(blocks).items()}


def test_every_card_cites_by_key_and_every_key_is_its_first_author_and_year():
    # Only our own searched model says in words where it comes from.
    assert [card.name for card in built_in_cards() if card.citation] == ["vph"]
    keys = list(tomllib.loads((models_folder() / "references.toml").read_text("utf-8")))
    assert keys == sorted(keys)
    assert all(key.endswith(str(work.year)) for key, work in bibliography().items())
    assert str(bibliography()["blain2020"]) == (
        "Blain, B., & Rutledge, R. B. (2020). Momentary subjective well-being depends on learning and not "
        "reward. eLife, 9, e57977. https://doi.org/10.7554/eLife.57977"
    )


def test_what_is_cited_is_listed_and_nothing_else(files):
    tex = files["methods/methods.tex"].decode()
    cited = {key for keys in re.findall(r"\\citep\{(.*?)\}", tex) for key in keys.split(",")}
    listed = set(re.findall(r"^@\w+\{(.*),$", files["methods/references.bib"].decode(), re.MULTILINE))
    assert cited == listed
    assert {"ahn2008", "delmoral2006", "stephan2009"} <= cited
    assert not {"andrieu2010", "haines2018"} & cited
    assert tex.count(r"\begin{alignat*}") == 2
    assert r"\paragraph{\$a\_b\$\textless{}i\textgreater{}}" in tex


def test_word_gets_the_same_text_with_equations_of_its_own(analysed, files):
    document = docx.Document(io.BytesIO(files["methods/methods.docx"]))
    paragraphs = [paragraph.text for paragraph in document.paragraphs]
    _, data, models, *_, references = methods_section(analysed)
    assert {str(data), str(models), *map(str, references.works)} <= set(paragraphs)
    # Both models have a softmax, and one has t / 10 as well.
    assert len(document.element.xpath("//m:oMathPara//m:f")) == 3
    assert document.tables[0].cell(0, 0).text == "Parameter"


def test_works_that_would_be_cited_alike_get_letters(analysed):
    blocks, _ = files_of(analysed, **{name: bdl.get_model(name)._definition for name in ("vpp", "wsls")})
    assert "(Worthy et al., 2013b" in blocks[2].text and "(Worthy et al., 2013a" in blocks[2].text
    assert isinstance(blocks[-1], References)
    assert any(
        str(work).startswith("Worthy, D. A., Pang, B., & Byrne, K. A. (2013b)") for work in blocks[-1].works
    )


def test_a_users_card_cites_in_its_own_words_or_in_full_and_both_stay_text(analysed, tmp_path):
    plain = model_of(tmp_path, r"citation = 'Me & \input{you} (2020)'")
    work = r"""{authors = ["Müller, A."], year = 2021, title = '50% of } \input{x}', journal = "J_1"}"""
    full = model_of(tmp_path, f"references = ['miller2019', {work}]")
    blocks, files = files_of(analysed, plain=plain, full=full)
    assert r"(Me & \input{you} (2020))" in blocks[2].text
    assert "Miller et al., 2019; Müller, 2021" in blocks[2].text
    bib = files["references.bib"].decode()
    assert "@article{muller2021," in bib
    assert bib.count("{") == bib.count("}")
    assert r"\input" not in bib + files["methods.tex"].decode()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("'ahn2009'", "mine.toml: Unknown reference 'ahn2009'. Did you mean 'ahn2008'"),
        ("{authors = ['A'], title = 'T'}", "its year as a number"),
        ("{authors = 'A', year = 2020, title = 'T'}", "are a list"),
        ("{authors = ['A'], year = 2020, title = 'T', jornal = 'J'}", "Did you mean 'journal'"),
        ("{authors = ['A'], year = 2020, title = 'T', doi = '10.1/a}b'}", "is not a DOI"),
    ],
)
def test_a_bad_reference_is_refused(tmp_path, entry, message):
    with pytest.raises(bdl.InputError, match=message):
        model_of(tmp_path, f"references = [{entry}]")
