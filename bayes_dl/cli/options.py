"""Options that several commands share, and the parsing of their text."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bayes_dl.errors import InputError

Files = Annotated[
    list[str],
    Argument(metavar="[LABEL=]FILE...", help="Files or folders of trials. A label names a file's task."),
]
Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write to.")]
Models = Annotated[
    list[str] | None, Option("--model", metavar="NAME", help="A model's name or card; repeat for several.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same numbers.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Worker processes. Default: one per core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the fits on this Dask cluster.")]
Priors = Annotated[str | None, Option(metavar="NAME", help="default or hbayesdm. A card sets any others.")]
Label = Annotated[
    str, Option(metavar="NAME", help="What labels are: task, session or a covariate such as group.")
]
Columns = Annotated[list[str] | None, Option(metavar="ROLE=NAME,...", help="Which column has which role.")]
Scale = Annotated[
    float | None, Option(metavar="X", help="The amount that stands for 1 dollar. Default: 1 or 100.")
]
Decks = Annotated[int, Option(metavar="N", help="The number of decks.")]
Missing = Annotated[list[str] | None, Option(metavar="CODE", help="The deck code of a missed trial.")]
Covariates = Annotated[Path | None, Option(metavar="FILE", help="A table with a row per participant.")]
Exclude = Annotated[
    list[str] | None, Option(metavar="ID,...", help="Participants to leave out; repeat, or use commas.")
]


def pairs(flag: str, texts: Iterable[str] | None, form: str) -> dict[str, str]:
    """'a=1,b=2', once or repeated, as a dict."""
    found: dict[str, str] = {}
    for item in (item for text in texts or () for item in text.split(",") if item.strip()):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals and value) or name in found:
            raise InputError(f"{flag} takes {form}, each name once, not {item!r}.")
        found[name] = value
    return found


def source_of(files: list[str]) -> Any:
    """A list of paths, or label -> paths. A path that exists is never split at its '='."""
    split = [
        ("", text) if Path(text).exists() or "=" not in text else tuple(text.split("=", 1)) for text in files
    ]
    if not any(label for label, _ in split):
        return [path for _, path in split]
    if bare := [path for label, path in split if not label]:
        raise InputError(f"Label every file or none: {bare[0]} has no LABEL= before it.")
    return {label: [path for other, path in split if other == label] for label, _ in split}


def reading(
    label: str,
    columns: list[str] | None,
    scale: float | None,
    decks: int,
    missing: list[str] | None,
    covariates: Path | None,
    exclude: list[str] | None,
) -> dict[str, Any]:
    roles = pairs("--columns", columns, "ROLE=NAME") or None
    return {
        "label": label,
        "columns": roles,
        "scale": scale,
        "decks": decks,
        "missing": missing or None,
        "covariates": covariates,
        "exclude": exclude or None,
    }
