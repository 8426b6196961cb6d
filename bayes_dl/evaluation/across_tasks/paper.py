"""Results in the layout of Ahn et al. (2008), and how well parameters agree across tasks."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes_dl.evaluation.estimates.summaries import determined


def paper_tables(tables: Mapping[str, pd.DataFrame], method: str) -> dict[str, pd.DataFrame]:
    """Tables 3 and 4 (`estimates`, a block per task), 5 (`short_term`) and 6 (`long_term`)."""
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


def correlations(both: pd.DataFrame) -> dict[str, float]:
    """Of two columns of estimates, with Fisher's 95% interval. Empty for too few people, or no spread."""
    if len(both) <= 3 or both.nunique().min() == 1:
        return {}
    r = both.corr().iloc[0, 1]
    centre, reach = np.arctanh(r.clip(-1 + 1e-15, 1 - 1e-15)), 1.96 / np.sqrt(len(both) - 3)
    return {
        "n_participants": len(both),
        "pearson": r,
        "lower": np.tanh(centre - reach),
        "upper": np.tanh(centre + reach),
        "spearman": both.corr("spearman").iloc[0, 1],
    }


def agreement_table(parameters: pd.DataFrame) -> pd.DataFrame:
    """Correlations between each parameter's estimates on two tasks.

    Estimation error pulls these towards zero; a joint fit's correlation is free of that.
    """
    keys, rows = [key for key in ("group", "method", "model", "parameter") if key in parameters], []
    for labels, table in determined(parameters).dropna(subset="estimate").groupby(keys, sort=False):
        wide = table.pivot(index="participant", columns="task", values="estimate")
        warnings = table.groupby("task")["warning"].agg(lambda texts: min(texts, key=len))
        for first, second in itertools.combinations(table["task"].unique(), 2):
            if found := correlations(wide[[first, second]].dropna()):
                place = dict(zip(keys, labels, strict=True)) | {"first": first, "second": second}
                rows.append(place | found | {"warning": " ".join(warnings[[first, second]]).strip()})
    return pd.DataFrame(rows)
