"""What the plotting functions draw, against the tables that they are given."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import bayes_dl as bdl
from bayes_dl import plots
from bayes_dl.data.text import write_csv
from bayes_dl.display.rows import split

TABLES = {
    plots.behaviour: "behaviour_blocks",
    plots.decks: "behaviour_decks",
    plots.comparison: "comparison",
    plots.families: "families",
    plots.best_models: "participants",
    plots.parameters: "parameters",
    plots.generalization: "generalization",
    plots.curves: "curves",
    plots.prediction: "predictive",
}


def rows_of(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def last_fit(analysed, name):
    return split(analysed[name], "task", "source", "target", "method", "model")[-1]


def ranking(**columns):
    given = {
        "model": ["b", "a", "c"],
        "criterion": "bic",
        "delta": [7, 0, np.nan],
        "delta_se": [2, 0, np.nan],
    }
    return pd.DataFrame(given | columns)


@pytest.mark.parametrize("plot", TABLES)
def test_each_figure_takes_its_csv_file_and_returns_the_axes(plot, analysed, tmp_path):
    write_csv(last_fit(analysed, TABLES[plot]), tmp_path / "table.csv")
    table, ax = pd.read_csv(tmp_path / "table.csv"), Figure().add_subplot()
    assert plot(table, ax=ax) is ax
    assert "a/b" in ax.get_title()
    with pytest.raises(bdl.InputError, match="empty"):
        plot(table[:0])
    with pytest.raises(bdl.InputError, match="lacks"):
        plot(table.iloc[:, :2])


def test_comparison_sorts_models_and_keeps_a_failed_one():
    ax = plots.comparison(ranking())
    assert rows_of(ax) == ["a", "b", "c"]
    assert [bar.get_width() for bar in ax.patches] == [0, 7, 0]
    assert [text.get_text() for text in ax.texts] == ["best", "7.0", "no result"]
    assert ax.collections[0].get_segments()[1][:, 0].tolist() == [5, 9]
    assert to_hex(ax.patches[1].get_facecolor()) == plots.model_colour("b")


def test_the_evidence_leads_unless_another_criterion_is_asked_for():
    table = pd.concat([ranking(), ranking(criterion="log_evidence", delta=[0, 1, 2])])
    assert rows_of(plots.comparison(table)) == ["b", "a", "c"]
    assert rows_of(plots.comparison(table, criterion="bic")) == ["a", "b", "c"]


@pytest.mark.parametrize("key", ["task", "method", "group"])
def test_several_rankings_get_a_panel_each(key):
    table = pd.concat([ranking(**{key: "one"}), ranking(**{key: "two"}, delta=[0, 3, 4])])
    _, *panels = plots.comparison(table).figure.axes
    drawn = {ax.get_title().removeprefix("group "): [bar.get_width() for bar in ax.patches] for ax in panels}
    assert drawn == {"one": [0, 7, 0], "two": [0, 3, 4]}


def test_fits_by_two_methods_that_were_ranked_together_stay_together():
    ax = plots.comparison(ranking(method=["individual", "hierarchical", "individual"]))
    assert rows_of(ax) == ["a", "b", "c"]
    assert ax.get_title() == ""


@pytest.mark.parametrize(
    ("kinds", "words"),
    [
        ("participants", "(± 1 SE over participants)"),
        ("monte carlo", "(± Monte Carlo error)"),
        (["monte carlo", "participants", "participants"], "(± Monte Carlo error)"),
    ],
)
def test_the_axis_names_the_kind_of_error_that_is_drawn(kinds, words):
    assert plots.comparison(ranking(delta_se_kind=kinds)).get_xlabel().endswith(words)


def test_no_figure_of_bic_is_titled_hierarchical():
    table = pd.concat([ranking(), ranking(criterion="log_evidence")]).assign(method="hierarchical")
    both = pd.concat([ranking().assign(method="mle"), table])

    def titles(**options):
        return [ax.get_title() for ax in plots.comparison(both, **options).figure.axes[1:]]

    assert titles() == ["maximum likelihood", "hierarchical fit"]
    assert titles(criterion="bic") == ["", ""]
    people = pd.DataFrame({"model": ["a", "b"], "participant": "p", "bic": [1, 9], "log_evidence": np.nan})
    both = pd.concat([people.assign(method="mle"), people.assign(method="hierarchical")])
    assert plots.best_models(both[2:]).get_title() == plots.best_models(both).get_title() == ""


def test_bad_options_name_the_choices(analysed):
    with pytest.raises(bdl.InputError, match="Did you mean 'bic'"):
        plots.comparison(ranking(), criterion="bics")
    with pytest.raises(bdl.InputError, match="one step ahead"):
        plots.prediction(analysed["predictive"], mode="free")
    with pytest.raises(bdl.InputError, match="lambda"):
        plots.parameters(analysed["parameters"], parameter="gamma")
    with pytest.raises(bdl.InputError, match="one matplotlib Axes"):
        plots.comparison(ranking(), ax=Figure())
    with pytest.raises(bdl.InputError, match="70 panels"):
        plots.comparison(pd.concat(ranking(task=task) for task in range(70)))


def test_generalization_draws_medians_and_percentiles():
    table = pd.DataFrame({"model": ["a"] * 11 + ["b"] * 11, "g2": [*range(11), *range(20, 31)]})
    ax = plots.generalization(table)
    assert rows_of(ax) == ["b", "a"]
    assert [line.get_xdata()[0] for line in ax.lines[:2]] == [25, 5]
    assert ax.collections[0].get_segments()[0][:, 0].tolist() == [21, 29]
    assert ax.get_xscale() == "linear"
    assert plots.generalization(table.replace({0: -1e6, 1: -1e5})).get_xscale() == "symlog"


def test_best_models_counts_clear_and_narrow_wins():
    # A Bayes factor of 3 is a difference of 2.2 in BIC.
    bic = {"a": [0, 0, 0, 9], "b": [2.3, 2.1, 9, 0]}
    table = pd.DataFrame(bic).reset_index(names="participant").melt("participant", None, "model", "bic")
    ax = plots.best_models(table.assign(log_evidence=np.nan))
    assert (rows_of(ax), [bar.get_width() for bar in ax.patches]) == (["a", "b"], [3, 1, 2, 1])
    assert rows_of(plots.best_models(table.assign(log_evidence=table["bic"]))) == ["b", "a"]


def test_deck_figures_draw_each_decks_values_in_its_colour(analysed):
    def drawn(ax):
        return [list(line.get_ydata()) for line in ax.lines if line.get_color() == plots.deck_colour("C")]

    table = last_fit(analysed, "behaviour_decks")
    assert drawn(plots.decks(table)) == [list(table.query("series == 'C'")["mean"])]
    table = last_fit(analysed, "curves")
    assert (
        drawn(plots.curves(table))
        == table.query("series == 'C'")[["observed", "simulated"]].T.values.tolist()
    )
    table = last_fit(analysed, "predictive")
    ax, own = (
        plots.prediction(table, mode="one step ahead"),
        table.query("mode != 'simulated' and series == 'C'"),
    )
    assert drawn(ax) == [list(own["observed"])]
    assert [bar.get_y() for bar in ax.containers[2]] == list(own["lower"])


def test_behaviour_and_families_draw_their_columns(analysed):
    table = last_fit(analysed, "behaviour_blocks")
    assert list(plots.behaviour(table).lines[0].get_ydata()) == list(table["good_share"])
    table = last_fit(analysed, "families")
    ax = plots.families(table)
    assert rows_of(ax) == list(table["title"])
    assert [bar.get_width() for bar in ax.patches] == list(table["support"])


def test_parameters_overall_and_in_detail(analysed):
    table = last_fit(analysed, "parameters")
    medians = [strip.lines[0].get_xdata()[0] for strip in plots.parameters(table).child_axes]
    assert medians == list(table.groupby("parameter", sort=False)["estimate"].median())
    ax, own = plots.parameters(table, parameter="c"), table.query("parameter == 'c'").sort_values("estimate")
    assert rows_of(ax) == list(own["participant"])
    assert list(ax.lines[0].get_xdata()) == list(own["estimate"])


def test_effects_leave_out_levels_and_recovery_has_a_panel_per_parameter():
    common = {"model": "m", "parameter": ["A", "c"], "lower": [-1, 0], "upper": [1, 3]}
    ax = plots.effects(pd.DataFrame(common | {"term": "age", "kind": ["level", "contrast"], "mean": [0, 2]}))
    assert (rows_of(ax), list(ax.lines[0].get_xdata())) == (["c: age"], [2])
    _, *panels = plots.recovery(pd.DataFrame(common | {"true": [5, 6], "estimate": [7, 8]})).figure.axes
    points = {ax.get_title(): ax.lines[0].get_xydata().tolist() for ax in panels}
    assert points == {"m, A": [[5, 7]], "m, c": [[6, 8]]}


def test_names_are_never_read_as_formulas():
    # As a formula, this name would stop the drawing with a syntax error.
    name = r"$\nothing_$"
    ax = plots.comparison(ranking(model=[name, "a", "c"], task=name))
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert name in rows_of(ax)


def test_the_built_in_models_and_the_decks_have_colours_of_their_own():
    assert len({plots.model_colour(name) for name in (*bdl.AHN_2008, "mine")}) == 9
    assert len({plots.deck_colour(deck) for deck in "ABCD"}) == 4


def test_importing_changes_no_global_state_and_colours_are_the_same_in_every_process():
    code = (
        # Any other way of reading all the settings would itself pick a backend.
        "import sys, matplotlib; settings = dict.items(matplotlib.rcParams); before = list(settings);"
        "import bayes_dl.report.page, bayes_dl.plots.ranking; assert list(settings) == before;"
        "assert 'matplotlib.pyplot' not in sys.modules;"
        "print(*map(bayes_dl.plots.model_colour, 'abcdef'))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.split() == [plots.model_colour(name) for name in "abcdef"]
