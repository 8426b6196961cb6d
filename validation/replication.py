"""Write docs/internals/replication.md: the 2008 analysis on 60 other people, beside the paper's tables.

python -m validation.replication [FOLDER]    # FOLDER keeps the fits; the default is `results`
"""

import os
import sys
from pathlib import Path

import pandas as pd

import bayes_dl as bdl
from benchmarks.measuring import Row, real
from benchmarks.printing import markdown

PAGE = Path(__file__).parents[1] / "docs/internals/replication.md"
TABLES = Path(__file__).with_name("replication_tables.md")
PAIRS = ["source", "target", "model"]
SHORT_TERM = {
    "p10": "10th",
    "mean": "mean",
    "median": "median",
    "p90": "90th",
    "percent_positive": "% above 0",
}
INTRODUCTION = """# The study of Ahn et al. (2008), in other people

Ahn, Busemeyer, Wagenmakers & Stout (2008, Cognitive Science 32, 1376-1402) had 36 people play the IGT and
the SGT. Their choices are not available, so their tables cannot be reproduced. This page runs their analysis
on 60 other people. `python -m validation.replication` writes it (seed 1), and sets every figure of the
paper's Tables 3 to 6 beside ours in `validation/replication_tables.md`.

The 60 played 100 trials of each task, not 120, in a fixed card order, with SGT amounts twice the paper's. The
data are from `MianzhiHu/Utility_Functions` on GitHub. To make the tables from your own data, use
`bdl.analyze(...).paper_tables()`.

## Which conclusions hold

Each count is over eight matched comparisons: models that differ in one rule, or one model's two directions.
A conclusion *holds* with six or more, is *reversed* with two or fewer, and is otherwise *mixed*. For rank
correlations over the eight models, the limits are 0.6 and -0.6. These are descriptions, not tests. The paper
used maximum likelihood, so `mle` is the like-for-like column.
"""


def _verdict(text: str, score: float, low: float, high: float) -> str:
    return f"{'holds' if score >= high else 'reversed' if score <= low else 'mixed'} ({text})"


def _count(better: pd.Series) -> str:
    return _verdict(f"{better.sum()} of {len(better)}", better.sum(), 2, 6)


def _beats(values: pd.Series, rule: str, rival: str) -> str:
    """`values` is indexed by (task, model), and higher is better."""
    own = [(task, model) for task, model in values.index if rule in model]
    return _count(
        pd.Series([values[task, model] > values[task, model.replace(rule, rival)] for task, model in own])
    )


def conclusions(bic: pd.Series, scores: pd.DataFrame) -> dict[str, str]:
    across = scores.query("source != target").droplevel("target").rename_axis(["task", "model"]).sort_index()
    bic = bic.sort_index()
    g2 = across["median"]
    accuracy = -across["msd"]
    found = {
        "Prospect utility fits better (BIC)": _beats(bic, "PU", "EU"),
        "Prospect utility predicts better one step ahead": _beats(g2, "PU", "EU"),
        "Prospect utility predicts better in simulation": _beats(accuracy, "PU", "EU"),
        "Decay learning is better for the short term": _beats(g2, "DRI", "DEL"),
        "Delta learning is better for the long term": _beats(accuracy, "DEL", "DRI"),
        "SGT to IGT is easier one step ahead": _count(g2["sgt"] > g2["igt"]),
        "IGT to SGT is easier in simulation": _count(accuracy["igt"] > accuracy["sgt"]),
    }
    for task in ("igt", "sgt"):
        rho = bic[task].corr(g2[task], method="spearman")
        found[f"BIC on the {task.upper()} ranks models as their median G2 on the other task does"] = _verdict(
            f"{rho:.2f}", rho, -0.6, 0.6
        )
    return found


def _ours(analysis: object, method: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    tables = analysis.paper_tables(method=method)
    estimates = tables["estimates"].stack(level=0).dropna().rename_axis(["task", "model", "quantity"])
    msd = tables["long_term"].stack(["source", "target"]).reorder_levels(PAIRS)
    return estimates, tables["short_term"].assign(msd=msd)


def _beside(ours: str, theirs: str) -> str:
    return f"{ours} / *{theirs}*"


def _estimates(ours: pd.DataFrame, paper: pd.DataFrame) -> list[Row]:
    def cell(table: pd.DataFrame, *key: str) -> str:
        digits = 1 if key[1] == "bic_vs_baseline" else 2
        return "{0:.{2}f} ({1:.{2}f})".format(*table.loc[key, ["mean", "sd"]], digits)

    order = ["bic_vs_baseline", "A", "c", "W", "alpha", "lambda"]
    return [
        {"model": model}
        | {
            q: _beside(cell(ours, model, q), cell(paper, model, q))
            for q in order
            if (model, q) in paper.index
        }
        for model in bdl.AHN_2008
    ]


def main(folder: str) -> None:
    reference = Path(os.environ["BAYES_DL_DATA"]) / "reference"
    analysis = bdl.analyze(real("igt_sgt/igt_sgt.csv"), out=folder, seed=1)
    scores = pd.read_csv(reference / "ahn2008_generalization.csv", index_col=PAIRS)
    results = {
        "the paper": (
            pd.read_csv(reference / "ahn2008_estimates.csv", index_col=["task", "model", "quantity"]),
            scores.rename(columns=lambda name: name.removeprefix("g2_")),
        ),
        **{f"`{method}`": _ours(analysis, method) for method in ("mle", "individual", "hierarchical")},
    }
    verdicts = {
        name: conclusions(estimates["mean"].xs("bic_vs_baseline", level="quantity"), scores)
        for name, (estimates, scores) in results.items()
    }
    rows = pd.DataFrame(verdicts).rename_axis("conclusion").reset_index().to_dict("records")
    PAGE.write_text(f"{INTRODUCTION}\n{markdown(rows)}\n")

    paper_estimates, paper = results["the paper"]
    estimates, ours = results["`mle`"]
    parts = [
        "# The tables of Ahn et al. (2008), in other people\n",
        "Each cell is our `mle` figure, then the *paper's*. Its Table 5 was rebuilt from a damaged copy.",
    ]
    for number, task in ((3, "igt"), (4, "sgt")):
        parts.append(
            f"\n## Table {number}: estimates on the {task.upper()}\n\nMean (SD) over participants. "
            "Ours leave out the estimates that the data do not determine.\n"
        )
        parts.append(
            markdown(_estimates(estimates.loc[task].sort_index(), paper_estimates.loc[task].sort_index()))
        )
    both = ours.map("{:,.1f}".format).combine(paper.map("{:,.1f}".format), lambda a, b: a.combine(b, _beside))
    both = both.loc[paper.index]
    parts.append(
        "\n## Table 5: G2 one step ahead\n\nHigher is better. Estimates on a bound give some people a vast"
    )
    parts.append("negative G2, so read the medians.\n")
    parts.append(markdown(both[list(SHORT_TERM)].rename(columns=SHORT_TERM).reset_index().to_dict("records")))
    parts.append("\n## Table 6: MSD in simulation\n\nLower is better.\n")
    long_term = both["msd"].unstack(["source", "target"])
    long_term.columns = [f"{source} to {target}" for source, target in long_term.columns]
    parts.append(markdown(long_term.reset_index().to_dict("records")))
    TABLES.write_text("\n".join(parts) + "\n")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "results")
