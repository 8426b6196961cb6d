"""What the report decides and says about effects, on tables whose answer is known."""

import numpy as np
import pandas as pd
import pytest
import quadrature
from made_up import ranking, study

import bayes_dl as bdl
from bayes_dl.report.sections.robustness import robustness_section
from bayes_dl.report.verdicts.effects import Average, RivalsEffect, Support, effects_verdicts
from bayes_dl.report.wording.brief import in_brief
from bayes_dl.report.wording.effects import effects_paragraphs

# A group's name may look like a contrast.
GROUPS = {"term": "arm[b - c - a]", "covariate": "arm", "level": "b - c", "reference": "a"}
AGE = {"term": "age", "covariate": "age", "level": None, "reference": None}


def effect(mean, **others):
    """By default, a difference in A's lambda between two groups. Its own scale is twice the latent one."""
    latent = {"mean": mean, "lower": mean - 0.3, "upper": mean + 0.3}
    natural = {f"natural_{name}": 2 * value for name, value in latent.items()}
    keys = {"task": "igt", "model": "A", "parameter": "lambda", "kind": "contrast", "status": "ok"}
    keys |= {"method": "hierarchical", "within": False, "power": 1}
    figures = {"p_positive": 0.5 + 0.475 * np.clip(mean / 0.3, -1, 1), "bayes_factor": 12.0}
    return keys | GROUPS | latent | natural | figures | others


def results_with(*effects, status="ok", **tables):
    levels = [effect(0.5, kind="level", level="a"), effect(0.1, kind="level", level="b - c")]
    comparison = ranking({"A": (0, 0), "B": (9, 0.1)}, method="hierarchical", status=status)
    return study(comparison=comparison, effects=pd.DataFrame([*levels, *effects]), **tables)


def paragraphs(results):
    (verdict,) = effects_verdicts(results)
    return effects_paragraphs(results, verdict)


def test_only_the_winners_clear_effects_are_told():
    results = results_with(effect(-0.4), effect(0.1, **AGE), effect(5, model="B"))
    (verdict,) = effects_verdicts(results)
    (told,) = verdict.told
    assert (verdict.model, verdict.n_effects, verdict.n_clear) == ("A", 2, 1)
    assert (told.level, told.reference, told.medians) == ("b - c", "a", (0.2, 1.0))
    assert str(paragraphs(results)[1]).replace("\N{MINUS SIGN}", "-") == (
        "Loss aversion (lambda) is lower for b - c than for a. The medians are 0.200 and 1.000, a difference "
        "of -0.800 [-1.400, -0.200]. The Bayes factor for any effect of arm on it is 12, which is strong "
        "evidence for one."
    )


@pytest.mark.parametrize(("mean", "n_told"), [(0.28, 1), (0.1, 0)])
def test_an_unclear_slope_is_told_only_if_it_comes_near(mean, n_told):
    (verdict,) = effects_verdicts(results_with(effect(mean, **AGE)))
    assert (verdict.n_clear, len(verdict.told)) == (0, n_told)


@pytest.mark.parametrize("fit", ["ok", "warning"])
def test_a_warning_on_a_bayes_factor_alone_does_not_make_the_effects_provisional(fit):
    (verdict,) = effects_verdicts(results_with(effect(-0.4, status="warning"), status=fit))
    assert verdict.provisional == (fit == "warning")


@pytest.mark.parametrize(
    ("row", "claim"),
    [
        (effect(0.4, within=True), "Loss aversion (lambda) is higher when arm is b - c than when it is a."),
        (effect(-0.4, **AGE, within=True), "Loss aversion (lambda) is lower on trials with a higher age."),
        (effect(-0.4, **AGE, power=2), "The curve of loss aversion (lambda) against age is bent downwards."),
        (effect(0.28, **AGE), "Loss aversion (lambda) may be higher in people with a higher age."),
        (
            effect(-0.4, kind="spread"),
            "The spread of loss aversion (lambda) is narrower for b - c than for a.",
        ),
        (
            effect(-0.4, kind="correlation", first="lambda", second="c"),
            "The link between lambda and c is negative.",
        ),
        (
            effect(-0.4, **AGE | {"term": "arm[b - a]:age", "interaction": True}),
            "The effect arm[b - a]:age on loss aversion (lambda) is negative.",
        ),
    ],
)
def test_each_kind_of_effect_has_its_own_claim(row, claim):
    assert paragraphs(results_with(row))[1].lead == claim


def test_a_slope_beside_its_square_holds_only_near_the_mean():
    results = results_with(effect(0.4, **AGE), effect(0.1, **AGE | {"term": "age^2"}, power=2), effect(0.35))
    slope, groups = effects_verdicts(results)[0].told
    assert (slope.curved, groups.curved) == (True, False)
    assert "any effect of age" not in paragraphs(results)[1].text


def test_only_the_leading_methods_effects_are_told():
    of_people = effect(0.9, method="mle", within=True, p_positive=np.nan, bayes_factor=np.nan)
    (verdict,) = effects_verdicts(results_with(of_people, effect(0.1, within=True)))
    assert (verdict.method, verdict.n_effects, verdict.n_clear) == ("hierarchical", 1, 0)
    results = study(comparison=ranking({"A": (0, 0)}, "bic", "mle"), effects=pd.DataFrame([of_people]))
    (verdict,) = effects_verdicts(results)
    assert (verdict.method, verdict.n_clear) == ("mle", 1)
    assert "median" not in paragraphs(results)[1].text


def robustness(*rows):
    defaults = {"variant": "model", "prior_width": 1.0, "averaged_with": "A, B", "meaning": "loss aversion"}
    return pd.DataFrame([defaults | row for row in rows]).drop(columns="method")


def test_other_priors_and_rivals_can_contradict_an_effect():
    table = robustness(
        effect(-0.4, weight=0.6),
        effect(-0.28, variant="prior", prior_width=0.5, bayes_factor=2.0),
        effect(-0.9, variant="prior", prior_width=2.0, bayes_factor=5.0),
        effect(0.7, weight=0.4, model="B"),
        effect(0.04, variant="average", model=np.nan),
    )
    results = results_with(effect(-0.4), robustness=table)
    (told,) = effects_verdicts(results)[0].told
    assert [(check.prior_width, check.support) for check in told.under_priors] == [
        (0.5, Support.SAME_DIRECTION),
        (2.0, Support.CLEAR),
    ]
    assert [(check.model, check.support) for check in told.under_rivals] == [("B", Support.REVERSED)]
    assert told.averaged == Average(Support.UNCLEAR, 0.6)
    assert "Under B it is clearly reversed." in paragraphs(results)[1].text
    _, by_model, _, by_prior = robustness_section(results)
    assert list(by_model.cells.columns[2:]) == ["A", "B", "Averaged over models"]
    assert by_model.cells["B"].tolist() == ["0.70 [0.40, 1.00]"]
    assert [cell.rpartition("BF ")[2] for cell in by_prior.cells.iloc[0, 2:]] == ["2.0", "12", "5.0"]


def test_what_only_a_rival_finds_is_matched_by_meaning_and_not_by_name():
    table = robustness(
        effect(-0.4, averaged_with="A", weight=1.0),
        # The same name, for a parameter that means something else.
        effect(0.7, averaged_with="B", model="B", meaning="decay"),
        # Clear under the winner too, even if the answer has no room for it.
        effect(0.7, **AGE),
        effect(0.7, **AGE, model="B"),
    )
    (verdict,) = effects_verdicts(results_with(effect(-0.4), robustness=table))
    assert not verdict.told[0].under_rivals
    assert verdict.only_under_rivals == (RivalsEffect("lambda", GROUPS["term"], ("B",)),)


@pytest.mark.slow
def test_one_analysis_gives_a_papers_figures_and_tables(igt, tmp_path):
    frame = igt.to_frame().replace({"group": {"even": "<b>$x$</b>"}})
    rival = bdl.get_model("PU-DEL-TIC", priors=quadrature.FIXED | {"c": 1.0})
    options = {
        "methods": "hierarchical",
        "formula": "~ group + age",
        "reference": {"group": "odd"},
        "seed": 1,
    }
    models = {"true": quadrature.one_parameter_model(), "rival": rival}
    found = bdl.analyze(
        bdl.read(frame, scale=1), out=tmp_path, models=models, jobs=1, progress=False, **options
    )
    figures = {path.stem for path in tmp_path.glob("figures/*.pdf")}
    assert {"behaviour_by_group", "group_posteriors", "population", "effects_by_model"} <= figures
    assert {"options_by_group", "predictive_simulated_by_group"} <= figures
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>$x$" not in page
    assert page.index('id="effects"') < page.index('id="data"')

    evidence = found.tables["comparison"].query("criterion == 'log_evidence'").set_index("model")["value"]
    means = (
        found.tables["effects"]
        .query("kind == 'contrast' and covariate == 'group'")
        .set_index("model")["mean"]
    )
    (average,) = found.tables["robustness"].query("variant == 'average' and covariate == 'group'")["mean"]
    assert average == pytest.approx(
        np.average(means[evidence.index], weights=np.exp(evidence - evidence.max()))
    )
    leading = (tmp_path / "tables/effects.md").read_text("utf-8")
    assert evidence.idxmax() in leading
    assert evidence.idxmin() not in leading
    ages = igt.covariates.query("group == 'odd'")["age"]
    assert f"| age | {ages.mean():.2f} ({ages.std():.2f}) |" in (
        tmp_path / "tables/participants.md"
    ).read_text("utf-8")


def test_the_brief_names_the_clearest_effects_and_counts_the_rest():
    def differs(*effects):
        return {line.lead: line.text for line in in_brief(results_with(*effects))}["What differs."]

    assert differs(effect(-0.4), effect(0.1, **AGE)) == (
        "On igt, loss aversion (lambda) is lower for b - c than for a. The other effect is not clear."
    )
    many = [effect(1.0, parameter=name) for name in ("alpha", "lambda", "A", "c")]
    assert differs(*many).endswith("1 further effect is clear too.")
    assert differs(effect(0.28)).startswith("On igt, the effect is not clear")
