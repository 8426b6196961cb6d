"""The manual's examples print what their pages show, and that check can fail."""

import examples
import numpy as np
import pytest
from examples import PAGES, PageError, check, run_page, store, write_study
from printed import differences, measure_tolerances, numbers, words

RANKING = """\
     model  delta     se  wins
PU-DRI-TIC    0.0  0.000    12
      wsls  147.0  0.052     3

PU-DRI-TIC fits 1,500 choices best, by \N{MINUS SIGN}0.25 [-0.40, 1.2e-05] for sim007.
"""
ALLOWED = """\
     model  delta     se  wins
PU-DRI-TIC    0.1  0.001     0
      wsls    0.6  0.020     0

PU-DRI-TIC fits 0 choices best, by 0.05 [0.05, 1e-05] for sim007.
"""
SAMPLER = """\
from bayes_dl.inference import seeds

mean = 5 + seeds.stream(1, "sampler").normal(size=10_000).mean()  # its Monte Carlo error is 0.01
"""
WARN = """\
import warnings

from bayes_dl.errors import ResultWarning

warnings.warn("wsls: Something is odd.", ResultWarning)
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.mark.manual
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(study, page):
    check(page, study)


def test_each_file_of_tolerances_belongs_to_one_page():
    pages = [page.stem for page in PAGES if "```output" in page.read_text("utf-8")]
    for path in examples.TOLERANCES.glob("*"):
        assert pages.count(path.stem) == 1, path.name


def test_numbers_are_told_from_names():
    last_line = RANKING.splitlines()[-1]
    assert [float(number) for number in numbers(last_line)] == [1500, -0.25, -0.4, 1.2e-5]
    assert " ".join(words(last_line)) == "PU-DRI-TIC fits # choices best, by # [#, #] for sim007."


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("147.0", "146.4"),
        ("0.25", "0.21"),
        ("  wins", " wins"),
        ("\nPU-DRI-TIC fits", "\nPU-DRI-\n  TIC fits"),
    ],
)
def test_a_number_may_move_within_its_tolerance_and_take_the_spacing_with_it(old, new):
    assert old in RANKING
    assert differences(RANKING, RANKING.replace(old, new), ALLOWED) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("147.0", "147.7", id="a number"),
        pytest.param("\N{MINUS SIGN}", "", id="a sign"),
        pytest.param("1,500", "1,501", id="a count"),
        pytest.param("0.052", "nan", id="nan"),
        pytest.param("0.052", "", id="an empty cell"),
        pytest.param("PU-DRI-TIC fits", "wsls fits", id="the winner"),
        pytest.param("sim007", "sim008", id="a participant"),
        pytest.param("      wsls  147.0  0.052     3\n", "", id="a deleted line"),
        pytest.param("sim007.\n", "sim007.\n\nWarning: Not converged.\n", id="a new line"),
    ],
)
def test_any_other_change_is_a_difference(old, new):
    assert differences(RANKING, RANKING.replace(old, new), ALLOWED)


def test_measured_tolerances_pass_another_run_and_catch_a_real_change():
    """On 2,000 normal numbers with errors of many sizes, 0.04 false alarms are expected."""
    rng = np.random.default_rng(0)
    errors = 10 ** rng.uniform(-2, 1, size=2000)

    def output(shift=0):
        return " ".join(f"{value:.3f}" for value in errors * rng.normal(shift, size=len(errors)))

    reruns = [output() for _ in range(1 + examples.RERUNS)]
    tolerances = measure_tolerances(reruns, sampled=True)
    assert len(differences(reruns[0], output(), tolerances)) <= 1
    assert len(differences(reruns[0], output(shift=15), tolerances)) > 0.99 * len(errors)


def test_only_a_sampled_number_may_round_the_other_way():
    same = ["15 people, 0.25"] * 3
    assert measure_tolerances(same, sampled=True) == "0 people, 0.01"
    assert measure_tolerances(same, sampled=False) == "0 people, 0"


class Page:
    """A page of one example, with its tolerances in a scratch folder."""

    def __init__(self, folder):
        self.path = folder / "page.md"
        self.study = folder / "study"
        self.study.mkdir()

    def write(self, code, output="old words\n"):
        block = "" if output is None else f"\n```output\n{output}```\n"
        self.path.write_text(f"```python\n{code}\n```\n{block}\nProse.\n", "utf-8")

    def edit(self, old, new):
        self.path.write_text(self.path.read_text("utf-8").replace(old, new), "utf-8")

    def store(self):
        store(self.path, self.study)

    def check(self, salt=0):
        check(self.path, self.study, salt)


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "TOLERANCES", tmp_path)
    return Page(tmp_path)


def test_stale_output_fails_until_it_is_stored(page):
    page.write("print('new words')")
    with pytest.raises(PageError, match="No tolerances"):
        page.check()
    page.store()
    page.check()
    assert page.path.read_text("utf-8").endswith("```output\nnew words\n```\n\nProse.\n")
    page.edit("'new words'", "'newer words'")
    with pytest.raises(PageError, match="'new' became 'newer'"):
        page.check()


def test_a_stored_page_passes_with_other_random_numbers_but_not_with_another_result(page):
    page.write(SAMPLER + "print(f'{mean:.4f}')")
    page.store()
    for salt in range(100, 110):
        page.check(salt)
    page.edit("5 +", "5.15 +")
    with pytest.raises(PageError, match="may move by only"):
        page.check()


def test_storing_again_takes_one_run_unless_the_words_changed(page, capfd):
    page.write(SAMPLER + "import os; os.write(1, b'run '); print(f'mean {mean:.4f}')")
    page.store()
    assert capfd.readouterr().out.count("run ") == 1 + examples.RERUNS
    page.edit("5 +", "6 +")
    page.store()
    assert capfd.readouterr().out.count("run ") == 1
    page.edit("f'mean", "f'average")
    page.store()
    assert capfd.readouterr().out.count("run ") == 1 + examples.RERUNS


def test_a_verdict_that_depends_on_the_seed_is_not_stored(page):
    page.write(SAMPLER + "print('above' if mean > 5 else 'below')")
    with pytest.raises(PageError, match="depends on the seed"):
        page.store()
    assert "old words" in page.path.read_text("utf-8")


@pytest.mark.parametrize(
    ("code", "output", "message"),
    [
        (WARN, None, "does not show this warning"),
        (WARN + "print('Warning: Another thing.')", "", "does not show this warning"),
        ("print('Warning: Something is odd.')", None, "does not show this warning"),
        ("print(float('nan'))", None, "It prints nan"),
        ("print(float('nan'))", "nan\n", "It prints nan"),
    ],
)
def test_nan_and_hidden_warnings_are_neither_passed_nor_stored(page, code, output, message):
    page.write(code, output)
    for action in (page.check, page.store):
        with pytest.raises(PageError, match=message):
            action()


def test_a_warning_that_the_page_shows_is_expected(page):
    page.write(WARN + "print('Warning: Something is odd.')")
    page.store()
    page.check()


def test_only_the_marked_paragraph_is_not_compared(page):
    page.write(SAMPLER + WARN + "print('wsls wins.', '\\n\\nWarning: Something is odd.' * int(mean > 5))")
    page.edit("```python", "<!-- not compared: Something is odd -->\n```python")
    page.store()
    page.edit("wsls: Something is odd", "wsls: Not converged")
    with pytest.raises(PageError, match="does not show this warning"):
        page.check()
    page.edit("wsls: Not converged", "wsls: Something is odd")
    page.edit("'wsls wins", "'ev wins")
    with pytest.raises(PageError, match="'wsls' became 'ev'"):
        page.check()


def test_salt_moves_a_fit_and_leaves_its_simulated_data(page):
    page.write(
        "import bayes_dl as bdl\n"
        "people = {'stay': 0.7, 'shift': 0.6}\n"
        "trials = bdl.simulate('wsls', 'igt', parameters=people, n_participants=1, seed=1)\n"
        "print(*trials.to_frame()['deck'])\n"
        "print(bdl.fit(trials, 'wsls', method='individual', seed=1).parameters['estimate'].tolist())"
    )
    first, again, salted = (run_page(page.path, page.study, salt)[0].output for salt in (0, 0, 1))
    assert first == again
    assert words(first) == words(salted)
    assert numbers(first) != numbers(salted)
