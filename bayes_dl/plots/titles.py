"""What a panel shows, in words for its title or its figure's caption."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from bayes_dl.data.text import printable
from bayes_dl.data.trials import DEFAULT_TASK

FITS = {"mle": "maximum likelihood", "individual": "individual fits", "hierarchical": "hierarchical fit"}
KINDS = {"contrast": "Differences", "slope": "Slopes", "spread": "Spreads", "correlation": "Correlations"}
# The columns that say which fit a panel is of. A caption can say them once for all its panels.
OF_THE_FIT = ("model", "task", "played", "source", "target", "group", "scoring", "method")


def constant_labels(rows: pd.DataFrame, keys: Collection[str]) -> dict[str, str]:
    """Give the value of each of these columns that has one, and the same in all rows."""
    values = {key: rows[key].unique() for key in keys if key in rows}
    single = {key: own[0] for key, own in values.items() if len(own) == 1 and pd.notna(own[0])}
    return {key: printable(value) for key, value in single.items() if value != ""}


def shared_labels(parts: Sequence[pd.DataFrame], keys: Collection[str]) -> dict[str, str]:
    """Give the labels that all these parts have in common."""
    first, *others = (constant_labels(part, keys) for part in parts)
    return {key: value for key, value in first.items() if all(own.get(key) == value for own in others)}


def in_words(labels: Mapping[str, str]) -> str:
    """Write labels as a phrase, such as 'orl on igt, group: patients'. Users' names keep their case."""
    left = dict(labels)
    pieces = [_fit(left)]
    group = left.pop("group", None)
    covariate = left.pop("covariate", None)
    subgroup = left.pop("subgroup", None)
    if group:
        pieces.append(f"group {group}")
    if subgroup:
        pieces.append(f"{covariate}: {subgroup}" if covariate else subgroup)
    elif covariate:
        pieces.append(f"by {covariate}")
    method = left.pop("method", None)
    kind = left.pop("kind", None)
    pieces += left.values()
    if kind in KINDS:
        pieces.insert(0, KINDS[kind])
    if method:
        pieces.append(FITS.get(method, method))
    return ", ".join(filter(None, pieces))


def _fit(labels: dict[str, str]) -> str:
    """Take the model and its tasks out of the labels, and write them."""
    model = labels.pop("model", "")
    task = labels.pop("task", "")
    source = labels.pop("source", task)
    target = labels.pop("target", labels.pop("played", source))
    if source and source != target:
        return f"{model} from {source} to {target}" if model else f"From {source} to {target}"
    # Files that name no task get a placeholder, which says nothing.
    return " on ".join(name for name in (model, "" if target == DEFAULT_TASK else target) if name)
