"""A published effect of a condition within runs, on real data."""

import bayes_dl as bdl
from validation.conditions import Additive, read_cars


def test_people_learn_faster_in_volatile_blocks(real):
    """Blain & Rutledge (2020), eLife 9:e57977, with a paradigm and an agent of one's own."""
    trials = read_cars(real / "data" / "responses" / "blain2020.csv")
    fit = bdl.fit(trials, Additive, formula={"eta": "~ condition"}, seed=1, jobs=1, progress=False)
    effects = fit.effects.set_index("term")
    assert effects.loc["condition[volatile - stable]", "natural_lower"] > 0
    assert effects.loc["condition[volatile - stable]", "bayes_factor"] > 10
