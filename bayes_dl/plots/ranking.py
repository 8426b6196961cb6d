"""Figures that set models, or their rules, against each other."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from bayes_dl.display.numbers import number, probability
from bayes_dl.display.rows import has_monte_carlo_error, leading_criterion, method_behind, split
from bayes_dl.errors import InputError
from bayes_dl.evaluation.across_tasks.generalization import with_own_parameters
from bayes_dl.evaluation.criteria.families import DECIDED
from bayes_dl.evaluation.criteria.registry import criterion_words
from bayes_dl.evaluation.tables import TABLES
from bayes_dl.inference.mixture import GUESS
from bayes_dl.plots.assignment import LEAST_FACTOR, basis, is_clear, model_weights, under_true_method
from bayes_dl.plots.canvas import having, height_for, label_rows, legend, panels, reference, remark, short
from bayes_dl.plots.colours import GREY, INK, PALE, model_colour, model_points

BAR_HEIGHT = 0.65
# G2 has no lower bound, so past this its axis is logarithmic and one bad model cannot flatten the rest.
LINEAR_G2 = 100


def comparison(table: pd.DataFrame, *, criterion: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw how much worse than the best each model is, with its error, from `comparison.csv`.

    Args:
        criterion: By default the log evidence where there is one, and otherwise BIC.
    """
    TABLES["comparison"].require(table, "model", "criterion", "delta", "delta_se")
    keys = _ranking_keys(table)
    if criterion is not None:
        table = table.merge(having(table, "criterion", criterion)[[*keys, "model"]])
    parts = [_of_criterion(rows, criterion or leading_criterion(rows)) for rows in split(table, *keys)]
    height = height_for(table["model"].nunique())
    rows = pd.concat(parts)
    if "method" in keys:
        # A title names the method that the numbers come from, which for BIC is not that of the fit.
        behind = list(map(method_behind, rows["criterion"], rows["method"]))
        rows = rows.assign(fitted_by=rows["method"], method=behind)
        keys.append("fitted_by")
    return panels(rows, keys, _distances, ax, height, untitled=["fitted_by"])


def _ranking_keys(table: pd.DataFrame) -> list[str]:
    """Find the columns that tell rankings apart. `compare` may also rank fits by different methods as one."""
    keys = [key for key in ("group", "task", "method") if key in table]
    if "method" in keys and table["method"].nunique() > 1:
        own_labels = table.groupby("model")["method"].nunique().max() == 1
        a_method_lacks_the_best = (table.groupby(["method", "criterion"])["delta"].min() > 0).any()
        if own_labels and a_method_lacks_the_best:
            keys.remove("method")
    return keys


def _of_criterion(ranking: pd.DataFrame, criterion: str) -> pd.DataFrame:
    """Keep a row for each model, which is empty if it lacks the criterion."""
    models = ranking.drop_duplicates("model").filter(
        ["group", "task", "method", "responses", "scoring", "model"]
    )
    return models.merge(ranking[ranking["criterion"] == criterion], how="left").assign(criterion=criterion)


def _distances(rows: pd.DataFrame, ax: Axes) -> None:
    rows = rows.sort_values("delta")
    positions = range(len(rows))
    delta = rows["delta"].astype(float)
    error = rows["delta_se"].astype(float).fillna(0)
    ends = (delta + error).fillna(0)
    ax.barh(positions, delta.fillna(0), BAR_HEIGHT, color=[model_colour(model) for model in rows["model"]])
    ax.hlines(positions, (delta - error).clip(lower=0), delta + error, color=INK, linewidth=0.9)
    for row, value, end in zip(positions, delta, ends, strict=True):
        remark(ax, "best" if value == 0 else number(value) or "no result", end, row)
    label_rows(ax, map(short, rows["model"]))
    ax.set_xlim(0, 1.22 * ends.max() or 1)
    ax.locator_params(axis="x", nbins=5)
    words = criterion_words(rows["criterion"].iloc[0])
    ax.set_xlabel(f"Distance from the best in {words}{_error_words(rows[error > 0])}")


def _error_words(rows: pd.DataFrame) -> str:
    """Say which kind of error these rows' lines show."""
    if rows.empty:
        return ""
    if "delta_se_kind" not in rows:
        return "\n(± its error)"
    monte_carlo = has_monte_carlo_error(rows)
    if monte_carlo.all():
        return "\n(± Monte Carlo error)"
    return "\n(± 1 SE or Monte Carlo error)" if monte_carlo.any() else "\n(± 1 SE over participants)"


def families(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the support for each utility, learning and choice rule, from `families.csv`."""
    TABLES["families"].require(table, "method", "role", "title", "support")
    return panels(table, ["group", "task", "method"], _support, ax, height_for(table["title"].nunique()))


def _support(rows: pd.DataFrame, ax: Axes) -> None:
    colours = [GREY if support >= DECIDED else PALE for support in rows["support"]]
    ax.barh(range(len(rows)), rows["support"], BAR_HEIGHT, color=colours)
    for row, support in enumerate(rows["support"]):
        remark(ax, probability(support), support, row)
    for row in np.flatnonzero(~rows["role"].duplicated())[1:]:
        ax.axhline(row - 0.5, color=PALE, linewidth=0.6)
    label_rows(ax, map(short, rows["title"]))
    ax.set(xlim=(0, 1.3), xticks=[0, 0.5, 1])
    ax.set_xlabel(
        "Protected exceedance" if rows["method"].iloc[0] == "individual" else "Posterior probability"
    )


def best_models(participants: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw how many participants each model describes best, from `participants.csv`.

    It goes by each participant's own log evidence where there is one, and otherwise by BIC.
    """
    TABLES["participants"].require(participants, "model", "participant", "bic", "log_evidence")
    scored = under_true_method(participants)
    if scored.empty:
        raise InputError("No participant has a BIC or a log evidence of their own in this table.")
    return panels(scored, ["group", "task", "method"], _wins, ax, height_for(scored["model"].nunique()))


def _wins(rows: pd.DataFrame, ax: Axes) -> None:
    weights = model_weights(rows)
    best = weights.idxmax(axis=1)
    wins = best.value_counts().reindex(weights.columns, fill_value=0).sort_values(ascending=False)
    clear_wins = best[is_clear(weights)].value_counts().reindex(wins.index, fill_value=0)
    colours = [model_colour(model) for model in wins.index]
    ax.barh(range(len(wins)), wins, BAR_HEIGHT, color=colours, alpha=0.35)
    ax.barh(range(len(wins)), clear_wins, BAR_HEIGHT, color=colours)
    for row, people in enumerate(wins):
        remark(ax, str(people), people, row)
    label_rows(ax, map(short, wins.index))
    ax.set_xlim(0, 1.15 * wins.max())
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    solid = f"solid: Bayes factor of {LEAST_FACTOR} or more"
    ax.set_xlabel(f"Participants, by {criterion_words(basis(rows))}\n({solid})")


def membership(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw a bar for each participant, divided by their probability of following each model of a mixture."""
    TABLES["mixture_membership"].require(table, "participant", "model", "probability")
    return panels(table, ["group", "task"], _memberships, ax)


def _memberships(rows: pd.DataFrame, ax: Axes) -> None:
    wide = rows.pivot(index="participant", columns="model", values="probability")
    models = wide.sum().sort_values(ascending=False).index
    shares = wide[models].to_numpy()
    # By the likeliest model, and within that by how likely it is.
    shares = shares[np.lexsort((-shares.max(axis=1), shares.argmax(axis=1)))]
    edges = np.arange(len(shares) + 1)
    handles = {}
    for model, top, height in zip(models, shares.cumsum(axis=1).T, shares.T, strict=True):
        colour = PALE if model == GUESS else model_colour(model)
        handles[model] = ax.stairs(top, edges, baseline=top - height, fill=True, color=colour)
    legend(ax, handles)
    ax.set(xlim=(0, len(shares)), ylim=(0, 1), yticks=np.linspace(0, 1, 5))
    ax.locator_params(axis="x", integer=True)
    ax.set_xlabel("Participants, sorted by their likeliest model")
    ax.set_ylabel("Probability of following each model")


def generalization(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw G2 over participants (median, quartiles, 10th to 90th percentile), from `generalization.csv`."""
    TABLES["generalization"].require(table, "model", "g2")
    return _g2_spread(table, "G² against chance; higher is better", ax)


def personal(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw what knowing the person adds to their G2, from `generalization.csv` or `carry_over.csv`."""
    TABLES["generalization"].require(table, "source", "target", "model", "g2", "g2_others")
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
        positions = range(len(spread))
        colours = [model_colour(model) for model in spread.index]
        ax.hlines(positions, spread[0.1], spread[0.9], color=colours, linewidth=1.2)
        ax.hlines(positions, spread[0.25], spread[0.75], color=colours, linewidth=6)
        for row, (model, median) in enumerate(spread[0.5].items()):
            ax.plot(median, row, **model_points(model))
        for row in np.flatnonzero(spread[0.5].isna()).tolist():
            remark(ax, "no result", 0, row)
        reference(ax, x=0)
        label_rows(ax, map(short, spread.index))
        ax.set_xlabel(label)
        if spread[0.1].min() < -5 * LINEAR_G2:
            ax.set_xscale("symlog", linthresh=LINEAR_G2, linscale=1.5)
            ax.set_xlim(1.5 * spread[0.1].min(), max(1.2 * spread[0.9].max(), LINEAR_G2 / 10))
            ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            ax.tick_params(axis="x", labelrotation=45)
            ax.set_xlabel(f"{label}\n(logarithmic beyond ± {LINEAR_G2})")

    return panels(
        table, ["group", "source", "target", "method"], draw, ax, height_for(table["model"].nunique())
    )
