"""A published effect of a condition within runs, on real data."""

import bayes_dl as bdl


def test_people_learn_faster_in_volatile_blocks(real):
    """Blain & Rutledge (2020), eLife 9:e57977, with a formula in place of the model's own shift."""
    trials = bdl.read(real / "data" / "responses" / "blain2020.csv", paradigm="volatile")
    formula = {"alpha": "~ environment"}
    fit = bdl.fit(trials, "volatile_one_rate", formula=formula, seed=1, jobs=1, progress=False)
    effects = fit.effects.set_index("term")
    assert effects.loc["environment[volatile - stable]", "natural_lower"] > 0
    assert effects.loc["environment[volatile - stable]", "bayes_factor"] > 10
