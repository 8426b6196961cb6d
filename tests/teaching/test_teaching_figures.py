import numpy as np
import pytest
from matplotlib.figure import Figure

from bayes_dl import InputError, teaching


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_search_is_starred_at_its_best_line(ax):
    x, y = [0, 1, 2], [0.5, 0.3, 0.1]
    path, star = teaching.plot_search(x, y, teaching.estimate_line(x, y, method="gradient"), ax=ax).lines
    np.testing.assert_allclose([path.get_xydata()[0], star.get_xydata()[0]], [[0, 0], [0.5, -0.2]], atol=1e-5)


def test_a_fit_is_drawn_through_exact_data(ax):
    line = teaching.plot_fits([teaching.M_A], [0, 1, 3], [1, 0.5, 0.25], ax=ax).lines[0]
    np.testing.assert_allclose(line.get_ydata(), 1 / (1 + line.get_xdata()), atol=1e-5)
    assert line.get_label() == "M_A, RMSE 0.000"


def test_the_reach_of_a_power_law_is_a_parabola(ax):
    across, up = teaching.plot_reach([teaching.M_A], [1, 3], ax=ax).lines[0].get_data()
    np.testing.assert_allclose(up, across**2)
    with pytest.raises(InputError, match="two values"):
        teaching.plot_reach([teaching.M_A], [1, 2, 3], ax=ax)


def test_the_number_game_has_a_tall_bar_on_each_member(ax):
    bars = teaching.plot_number_game(teaching.number_game([16, 8, 2, 64]), ax=ax).patches
    assert [round(bar.get_center()[0]) for bar in bars if bar.get_height() > 0.5] == [2, 4, 8, 16, 32, 64]


def test_shrinkage_has_a_line_per_person(ax):
    table = teaching.pool_rates([1, 9], 10)
    np.testing.assert_allclose(
        [line.get_ydata() for line in teaching.plot_shrinkage(table, ax=ax).lines], table
    )
