"""Parameters that mean the same on two tasks of a battery, set side by side for the same people."""

import itertools

import pandas as pd

from bayes_dl.data.battery import Battery
from bayes_dl.evaluation.across_tasks.paper import correlations
from bayes_dl.evaluation.estimates.summaries import determined

SIDES = ("first", "second")


def side_by_side(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """From one parameter's rows in each of two fits, the people who have an estimate in both."""
    estimates = [determined(rows).set_index("participant")["estimate"] for rows in (first, second)]
    return pd.concat(estimates, axis=1, keys=SIDES).dropna()


def counterparts_table(parameters: pd.DataFrame, battery: Battery) -> pd.DataFrame:
    """A row for each two parameters with one `meaning`, in fits to different parts. Names do not count."""
    if len(battery.parts) == 1:
        return pd.DataFrame()
    keys, rows = [key for key in ("group", "method", "meaning") if key in parameters], []
    for labels, table in parameters[parameters["meaning"] != ""].groupby(keys, sort=False):
        fits = table.groupby(["task", "model", "parameter"], sort=False)
        for (one, first), (other, second) in itertools.combinations(fits, 2):
            if battery.part_with(str(one[0])) is battery.part_with(str(other[0])):
                continue
            both = side_by_side(first, second)
            if not (found := correlations(both)):
                continue
            row = dict(zip(keys, labels, strict=True))
            for side, (task, model, parameter) in zip(SIDES, (one, other), strict=True):
                row |= {side: task, f"{side}_model": model, f"{side}_parameter": parameter}
                row[f"{side}_median"] = both[side].median()
            # The shortest is the fit's own, without any participant's.
            warnings = (min(fit["warning"], key=len) for fit in (first, second))
            rows.append(row | found | {"warning": " ".join(warnings).strip()})
    return pd.DataFrame(rows)
