"""Run all the checks, or the named ones. BAYES_DL_DATA names the folder that holds `data/`."""

import warnings

from bayes_dl import ResultWarning
from benchmarks.printing import run_named
from validation import (
    calibration,
    conditions,
    effects,
    evidence,
    happiness,
    headroom,
    offers,
    one_person,
    paradigms,
    personal,
    populations,
    power,
    real_paradigms,
    response_times,
    search,
    task_design,
)

if __name__ == "__main__":
    warnings.simplefilter("ignore", ResultWarning)
    run_named(
        __doc__,
        [
            calibration.individual,
            calibration.hierarchical,
            evidence.repeats,
            evidence.eight_parameters,
            evidence.two_modes,
            effects.splits,
            effects.planted,
            effects.clinical,
            conditions.planted_conditions,
            conditions.conditions_found,
            conditions.conditions_calibrated,
            happiness.learning_rates,
            happiness.choice_rules,
            happiness.happiness,
            conditions.cost_of_conditions,
            response_times.times_calibrated,
            response_times.what_times_add,
            response_times.what_times_add_in_fits,
            populations.rich_populations,
            populations.memberships,
            populations.real_populations,
            personal.own_and_others,
            personal.carried_over,
            personal.left_out,
            paradigms.convergence,
            paradigms.five_seeds,
            calibration.by_paradigm,
            paradigms.against_nuts,
            real_paradigms.planning_and_age,
            real_paradigms.retest,
            real_paradigms.restless,
            power.power_for_effects,
            power.power_for_models,
            task_design.better_task,
            one_person.coverage,
            one_person.held_out,
            one_person.tracked,
            offers.offers_saved,
            headroom.true_and_wrong_models,
            search.planted_parts,
            search.false_parts,
            search.cost_of_search,
        ],
    )
