"""A fit's options are checked once, and each method, model and task gets those that are its own."""

import pytest

import bayes_dl as bdl
from bayes_dl.inference import fitting
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.record import FailedFit
from bayes_dl.inference.storage import fingerprint


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "bayes"}, "Unknown method"),
        ({"method": "mle", "sampler": "nuts"}, "Unknown sampler for mle"),
        ({"draws": 2.5}, "draws must be a whole number"),
        ({"tune": 3}, "tune must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"joint": "both"}, "Unknown joint model"),
        ({"method": "mle", "population": "correlated"}, "needs method"),
    ],
)
def test_bad_options_are_refused_before_there_is_a_model(options, message):
    with pytest.raises(bdl.InputError, match=message):
        FitOptions(**options)


def test_several_methods_share_a_seed_and_keep_only_their_own_options():
    found = FitOptions.for_methods(["Hierarchical", "mle", "individual"], sampler="smc", spread="~ group")
    assert list(found) == ["mle", "individual", "hierarchical"]
    assert len({options.seed for options in found.values()} - {None}) == 1
    assert [options.sampler for options in found.values()] == [None, "smc", None]
    assert [options.spread for options in found.values()] == [None, None, "~ group"]
    with pytest.raises(bdl.InputError, match="needs the hierarchical method"):
        FitOptions.for_methods("mle", spread="~ group")


def test_a_model_gets_the_formulas_and_priors_of_the_parameters_that_it_has():
    options = FitOptions(formula={"stay": "~ age", "A": "~ group"}, priors={"shift": 0.5, "c": 1})
    own = options.for_model(bdl.get_model("wsls")._definition)
    assert (own.formula, own.priors, own.seed) == ({"stay": "~ age"}, {"shift": 0.5}, options.seed)


def test_a_mixture_has_a_fingerprint_that_follows_all_that_decides_it(igt):
    models = {name: bdl.get_model(name)._definition for name in ("wsls", "ev")}
    cases = [({}, True), ({}, False), ({"draws": 100}, True), ({"seed": 2}, True), ({}, True)]
    found = [
        fingerprint(FitOptions(**{"seed": 1} | options).mixture_problem(models, guess, igt))
        for options, guess in cases
    ]
    assert len(set(found)) == 4 and found[0] == found[-1]


def test_a_model_that_fails_is_a_value_and_loses_no_other(igt, monkeypatch):
    solve = fitting.solve
    monkeypatch.setattr(
        fitting, "solve", lambda own, *rest: 1 / 0 if own.definition.name == "wsls" else solve(own, *rest)
    )
    failed = fitting.attempt(FitOptions(method="mle").problem(bdl.get_model("wsls")._definition, igt))
    assert isinstance(failed, FailedFit) and (failed.issue.code, failed.issue.severity) == (
        "fit_failed",
        "error",
    )
    with pytest.warns(bdl.ResultWarning, match="wsls: failed: ZeroDivisionError"):
        assert list(bdl.fit_models(igt, {"wsls": "wsls", "ev": "ev"}, method="mle", jobs=1)) == ["ev"]
