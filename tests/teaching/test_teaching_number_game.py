import numpy as np
import pytest
from scipy.integrate import quad

from bayes_dl import InputError
from bayes_dl.teaching import number_game

EXAMPLES = [60, 52, 57, 55]


def test_evidence_and_membership_match_a_count_of_the_intervals():
    weights = {(a, b): (b - a + 1) ** -4 / 5050 for a in range(1, 53) for b in range(60, 101)}
    intervals, any_number = sum(weights.values()), 100**-4 / 32
    game = number_game(EXAMPLES)
    np.testing.assert_allclose(
        np.exp(game.log_evidence), [any_number, intervals, (any_number + intervals) / 2]
    )
    holding_50 = any_number + sum(weight for (a, _), weight in weights.items() if a <= 50)
    assert game.membership[50] == pytest.approx(holding_50 / (any_number + intervals))
    assert game.hypotheses.index[0] == "52 to 60"


def test_the_default_weight_integrates_a_uniform_prior_out():
    area = quad(lambda w: np.exp(number_game([16], rule_weight=w).log_evidence["mixture"]), 0, 1)[0]
    assert number_game([16]).log_evidence["mixture"] == pytest.approx(np.log(area))


def test_smaller_rules_win_by_the_size_principle():
    table = number_game([16, 8, 2, 64], rule_weight=1).hypotheses.query("posterior > 0")
    assert table["size"].to_dict() == {"powers of 2": 6, "even": 50, "any number": 100}
    assert table["posterior"].iloc[0] / table["posterior"].iloc[1] == pytest.approx((50 / 6) ** 4)


def test_a_long_list_of_examples_does_not_underflow():
    assert number_game([1, 100] * 200).log_evidence["rules"] == pytest.approx(-400 * np.log(10) - np.log(32))


@pytest.mark.parametrize(
    ("examples", "weight"), [([], 0.5), ([0], 0.5), ([101], 0.5), ([2.5], 0.5), ([2], 1.1)]
)
def test_bad_input_is_refused(examples, weight):
    with pytest.raises(InputError):
        number_game(examples, rule_weight=weight)
