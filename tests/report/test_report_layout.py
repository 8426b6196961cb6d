"""The report's figures, at their size in print."""

from itertools import combinations

import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from bayes_dl import plots
from bayes_dl.display.blocks import Chart
from bayes_dl.report.charts import charts_by_group, n_models
from bayes_dl.report.figures import figure_of, print_style
from bayes_dl.report.page import sections_of

LONG = "a model with a very long name that goes on and on"


def charts_of(study):
    return [block for section in sections_of(study) for block in section.blocks if isinstance(block, Chart)]


def check_labels(chart):
    """Every label lies on the page, and none runs into another."""
    with print_style():
        figure = figure_of(chart)
        renderer = FigureCanvasAgg(figure).get_renderer()
        labels = list(figure.texts)
        for ax in figure.axes:
            labels += [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.get_xticklabels(), *ax.get_yticklabels()]
        shown = [label for label in labels if label.get_text()]
        shown += [ax.get_legend() for ax in figure.axes if ax.get_legend()]
        boxes = {label: label.get_window_extent(renderer) for label in shown}
    for label, box in boxes.items():
        assert figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1), (chart.name, label)
    for (one, box), (other, second) in combinations(boxes.items(), 2):
        assert not box.overlaps(second), (chart.name, one, other)
    return [label.get_text() for label in labels]


def test_no_label_of_a_report_is_cut_off_or_covered(analysed):
    for chart in charts_of(analysed):
        assert not any("…" in text for text in check_labels(chart))


def test_long_names_are_wrapped_and_kept_whole():
    models = [f"{LONG} {n}" for n in range(5)]
    rows = pd.DataFrame(
        {"model": models, "criterion": "elpd_new_participant", "delta": range(5), "delta_se": 1}
    )
    parts = [rows.assign(task=f"{LONG} {LONG} {task}") for task in "ab"]
    (chart,) = charts_by_group("long", "", plots.comparison, parts, n_models)
    texts = {" ".join(text.split()) for text in check_labels(chart)}
    assert {*models, f"{LONG} {LONG} a"} <= texts


def test_titles_tell_panels_apart_and_the_caption_says_what_they_share():
    rows = pd.DataFrame({"model": ["vpp"], "task": "task", "method": "hierarchical"})
    parts = [rows.assign(kind=kind) for kind in ("contrast", "slope")]
    (chart,) = charts_by_group("effects", "Effects.", plots.effects, parts)
    assert list(chart.titles) == ["Differences", "Slopes"]
    assert chart.caption == "Effects. Shown: vpp, hierarchical fit."


def test_a_model_keeps_its_look_in_every_panel_and_under_each_name():
    def looks(models):
        rows = pd.DataFrame({"model": models, "mean": 0.0, "lower": -1.0, "upper": 1.0, "prior_width": 1.0})
        rows = rows.assign(parameter="A", meaning="rate", term="age", variant="model", averaged_with="all")
        key = plots.robustness(rows).get_legend()
        names = [text.get_text() for text in key.get_texts()]
        return {
            name: (line.get_color(), line.get_marker())
            for name, line in zip(names, key.get_lines(), strict=True)
        }

    first = looks(["orl", "mine", "pvl_decay"])
    second = looks(["PU-DRI-TIC", "vpp", "orl", "mine"])
    assert [first["orl"], first["mine"], first["pvl_decay"]] == [
        second[n] for n in ("orl", "mine", "PU-DRI-TIC")
    ]
    assert len(set(second.values())) == 4


@pytest.mark.parametrize("means", [[-1.5, 0.2], [0.2, 0.8]])
def test_ratings_are_drawn_whole_and_not_as_percentages(means):
    rows = pd.DataFrame({"series": "all", "level": [1, 2], "mean": means, "sem": 0.1, "measure": "Mean mood"})
    ax = plots.behaviour(rows)
    assert ax.get_ylim()[0] < min(means) - 0.1
    assert not any("%" in label.get_text() for label in ax.get_yticklabels())
