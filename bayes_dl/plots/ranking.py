"""Figures that set models, or their rules, against each other."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from bayes_dl.errors import InputError
from bayes_dl.evaluation.across_tasks.generalization import with_own_parameters
from bayes_dl.evaluation.criteria.families import DECIDED
from bayes_dl.evaluation.criteria.scores import CRITERIA
from bayes_dl.plots.canvas import checked, having, height_for, label_rows, panels, reference, remark, short
from bayes_dl.plots.colours import GREY, INK, PALE, model_colour
from bayes_dl.plots.weights import WORTH_MENTION, basis, is_clear, model_weights
from bayes_dl.plots.wording import criterion_name, number, probability

# G2 has no lower bound, so past this its axis is logarithmic and one bad model cannot flatten the rest.
LINEAR_G2 = 100


def comparison(table: pd.DataFrame, *, criterion: str | None = None, ax: Axes | None = None) -> Axes:
    """How much worse than the best each model is, with one standard error, from `comparison.csv`.

    Args:
        criterion: By default the log evidence where there is one, and otherwise BIC.
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        name = criterion or leading_criterion(rows)
        models = rows["model"].unique()
        rows = rows[rows["criterion"] == name].set_index("model").reindex(models).sort_values("delta")
        delta, error = rows["delta"].astype(float), rows["delta_se"].astype(float).fillna(0)
        colours = [model_colour(model) for model in rows.index]
        ax.barh(range(len(rows)), delta.fillna(0), 0.65, color=colours)
        ax.hlines(range(len(rows)), (delta - error).clip(lower=0), delta + error, color=INK, linewidth=0.9)
        for row, (value, end) in enumerate(zip(delta, (delta + error).fillna(0), strict=True)):
            remark(ax, "best" if value == 0 else number(value) or "no result", end, row)
        label_rows(ax, map(short, rows.index))
        ax.set_xlim(0, 1.22 * (delta + error).fillna(0).max() or 1)
        ax.locator_params(axis="x", nbins=5)
        ax.set_xlabel(f"Distance from the best (± 1 SE)\nin {criterion_name(name)}")

    checked(table, "comparison", "model", "criterion", "delta", "delta_se")
    if criterion is not None:
        table = table.merge(having(table, "criterion", criterion)[[*_contest(table), "model"]])
    return panels(table, _contest(table), draw, ax, height_for(table["model"].nunique()))


def _contest(table: pd.DataFrame) -> list[str]:
    """The columns that tell rankings apart. `compare` may also rank fits by different methods as one."""
    keys = [key for key in ("group", "task", "method") if key in table]
    if "method" in keys and table["method"].nunique() > 1:
        own_labels = table.groupby("model")["method"].nunique().max() == 1
        if own_labels and (table.groupby(["method", "criterion"])["delta"].min() > 0).any():
            keys.remove("method")
    return keys


def leading_criterion(rows: pd.DataFrame) -> str:
    """Of the log evidence and BIC, the one that ranks more models; failing both, any other."""
    ranked = rows.dropna(subset="delta")["criterion"].value_counts()
    main = max(("log_evidence", "bic"), key=lambda name: min(ranked.get(name, 0), 2))
    return next((name for name in (main, *CRITERIA) if name in ranked), rows["criterion"].iloc[0])


def families(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The support for each utility, learning and choice rule, from `families.csv`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        support = rows["support"]
        ax.barh(range(len(rows)), support, 0.65, color=np.where(support >= DECIDED, GREY, PALE).tolist())
        for row, value in enumerate(support):
            remark(ax, probability(value), value, row)
        for row in np.flatnonzero(~rows["role"].duplicated())[1:]:
            ax.axhline(row - 0.5, color=PALE, linewidth=0.6)
        label_rows(ax, map(short, rows["title"]))
        individual = rows["method"].iloc[0] == "individual"
        ax.set(xlim=(0, 1.3), xticks=[0, 0.5, 1])
        ax.set_xlabel("Protected exceedance" if individual else "Posterior probability")

    checked(table, "families", "method", "role", "title", "support")
    return panels(table, ["group", "task", "method"], draw, ax, height_for(table["title"].nunique()))


def best_models(participants: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """How many participants each model describes best, from `participants.csv`.

    It goes by each participant's own log evidence where there is one, and otherwise by BIC.
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        weights = model_weights(rows)
        best = weights.idxmax(axis=1)
        won = best.value_counts().reindex(weights.columns, fill_value=0).sort_values(ascending=False)
        clear = best[is_clear(weights)].value_counts().reindex(won.index, fill_value=0)
        colours = [model_colour(model) for model in won.index]
        ax.barh(range(len(won)), won, 0.65, color=colours, alpha=0.35)
        ax.barh(range(len(won)), clear, 0.65, color=colours)
        for row, people in enumerate(won):
            remark(ax, str(people), people, row)
        label_rows(ax, map(short, won.index))
        ax.set_xlim(0, 1.15 * won.max())
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        solid = f"solid: Bayes factor of {WORTH_MENTION} or more"
        ax.set_xlabel(f"Participants, by {criterion_name(basis(rows))}\n({solid})")

    checked(participants, "participants", "model", "participant", "bic", "log_evidence")
    scored = participants.dropna(subset=["bic", "log_evidence"], how="all")
    if scored.empty:
        raise InputError("No participant has a BIC or a log evidence of their own in this table.")
    return panels(scored, ["group", "task", "method"], draw, ax, height_for(scored["model"].nunique()))


def generalization(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """G2 over participants (median, quartiles, 10th to 90th percentile), from `generalization.csv`."""
    checked(table, "generalization", "model", "g2")
    return _g2_spread(table, "G² against chance; higher is better", ax)


def personal(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """What knowing the person adds to their G2, from `generalization.csv` or `carry_over.csv`."""
    checked(table, "generalization", "model", "g2", "g2_others")
    own = with_own_parameters(table)
    if own["g2_others"].isna().all():
        raise InputError("Nobody in this table is predicted both from their own choices and from others'.")
    gains = own.assign(g2=own["g2"] - own["g2_others"])
    gains = gains.groupby(["source", "target"], sort=False).filter(lambda rows: rows["g2"].notna().any())
    return _g2_spread(gains, "G² gained by knowing the person", ax)


def _g2_spread(table: pd.DataFrame, label: str, ax: Axes | None) -> Axes:
    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        spread = rows.groupby("model", sort=False)["g2"].quantile([0.1, 0.25, 0.5, 0.75, 0.9]).unstack()
        spread = spread.sort_values(0.5, ascending=False)
        positions, colours = range(len(spread)), [model_colour(model) for model in spread.index]
        ax.hlines(positions, spread[0.1], spread[0.9], color=colours, linewidth=1.2)
        ax.hlines(positions, spread[0.25], spread[0.75], color=colours, linewidth=6)
        ax.plot(spread[0.5], positions, "o", color=INK, markerfacecolor="white", markersize=4.5)
        for row in np.flatnonzero(spread[0.5].isna()).tolist():
            remark(ax, "no result", 0, row)
        reference(ax, x=0)
        label_rows(ax, map(short, spread.index))
        stretched = spread[0.1].min() < -5 * LINEAR_G2
        if stretched:
            ax.set_xscale("symlog", linthresh=LINEAR_G2, linscale=1.5)
            ax.set_xlim(1.5 * spread[0.1].min(), max(1.2 * spread[0.9].max(), LINEAR_G2 / 10))
            ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            ax.tick_params(axis="x", labelrotation=45)
        scale = f"\n(logarithmic beyond ± {LINEAR_G2})" if stretched else ""
        ax.set_xlabel(label + scale)

    return panels(
        table, ["group", "source", "target", "method"], draw, ax, height_for(table["model"].nunique())
    )
