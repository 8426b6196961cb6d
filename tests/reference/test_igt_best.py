"""What is promised of `igt_best`. The contract test holds its likelihood to a plain transcription."""

import pytest

import bayes_dl as bdl


def test_it_has_at_most_ten_parameters_and_is_no_default():
    model = bdl.get_model("igt_best")
    assert len(model.parameters) <= 10
    assert bdl.get_task("igt").paradigm.usual_models() == tuple(bdl.AHN_2008)
    assert len(bdl.AHN_2008) == 8


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore::bayes_dl.ResultWarning")
@pytest.mark.parametrize("task", [0, 1])
def test_it_predicts_new_people_best_on_both_tasks(real, task):
    both = bdl.read(real / "data/igt_sgt/igt_sgt.csv")
    fits = bdl.fit_models(both.select(task=both.tasks[task]), ["igt_best", "vse", "vpp", "orl"], seed=1)
    rows = bdl.compare(fits).table.query("criterion == 'elpd_new_participant'").set_index("model")
    rivals = rows.drop("igt_best")
    assert len(rivals) == 3
    assert (rivals["delta"] > 2 * rivals["delta_se"]).all()
