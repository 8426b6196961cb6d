"""Results in the layout of Ahn et al. (2008)."""

from collections.abc import Mapping

import pandas as pd

from bayes_dl.evaluation.estimates.people import determined


def paper_tables(tables: Mapping[str, pd.DataFrame], method: str) -> dict[str, pd.DataFrame]:
    """Lay out Tables 3 and 4 (`estimates`, a block per task), 5 (`short_term`) and 6 (`long_term`)."""
    rows = {
        name: tables[name][tables[name]["method"] == method]
        for name in ("participants", "parameters", "generalization_summary", "simulation")
    }
    group = ["group"] if "group" in rows["participants"] else []
    keys = [*group, "task", "model"]
    fits = rows["participants"].assign(
        parameter="bic_vs_baseline", estimate=lambda table: table["bic_vs_baseline"]
    )
    long = pd.concat([fits, determined(rows["parameters"])])
    summary = long.groupby([*keys, "parameter"], sort=False)["estimate"].agg(mean="mean", sd="std")
    order = pd.MultiIndex.from_product([summary.index.unique("parameter"), ["mean", "sd"]])
    estimates = summary.unstack("parameter").swaplevel(axis=1).reindex(columns=order)
    pairs = [*group, "source", "target", "model"]
    short = rows["generalization_summary"].query("score == 'g2'").set_index(pairs).sort_index()
    return {
        "estimates": estimates,
        "short_term": short[["p10", "mean", "median", "p90", "percent_positive"]],
        "long_term": rows["simulation"].pivot(
            index=[*group, "model"], columns=["source", "target"], values="msd"
        ),
    }
