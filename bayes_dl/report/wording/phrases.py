"""Small pieces of text that the report's sentences share."""

from collections.abc import Iterable

from bayes_dl.data.trials import DEFAULT_TASK
from bayes_dl.display.blocks import Citation, Span
from bayes_dl.modelling.citations import find_works
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.scope import Scope

METHOD_NAMES = {"mle": "maximum likelihood", "individual": "individual", "hierarchical": "hierarchical"}
PROVISIONAL = "This is provisional: a warning on this fit could change it."

# A sentence of the methods text: plain, or in spans if it cites.
type Sentence = str | tuple[Span, ...]


def cite(*keys: str) -> Citation:
    """Cite works of the package's bibliography."""
    return Citation(find_works(keys))


def in_group(group: str | None) -> str:
    """Write ' in the group old', or nothing where groups were not fitted apart."""
    return "" if group is None else f" in the group {group}"


def among(scope: Scope) -> str:
    """Write ' in the group old, among models of (choice, rt)', with only the parts that apply."""
    return in_group(scope.group) + ("" if scope.scoring is None else f", among {scope.scoring}")


def on_task(scope: Scope) -> str:
    """Start a sentence with 'On igt in the group old'. A file that names no task has none to name."""
    if scope.task == DEFAULT_TASK:
        return capitalised(among(scope).lstrip(", ")) or "In these data"
    return f"On {scope.task}{among(scope)}"


def random_baseline(study: Study) -> str:
    """Name what G² is measured against."""
    return "random choice" if study.of_choices_alone else "random responding"


def capitalised(text: str) -> str:
    """Make the first letter a capital, and leave names that follow as they are."""
    return text[:1].upper() + text[1:]


def span(numbers: Iterable[int]) -> str:
    """Write '500', or '500 to 2,000' where the numbers differ."""
    distinct = sorted(set(numbers))
    return f"{distinct[0]:,}" if len(distinct) == 1 else f"{distinct[0]:,} to {distinct[-1]:,}"
