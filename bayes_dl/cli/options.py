"""Options that several commands share, and the parsing of their text."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bayes_dl.errors import InputError

type Command = Callable[..., None]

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
    str | None,
    Option(metavar="NAME", help="What labels are: task (default), session or a covariate such as group."),
]
Columns = Annotated[list[str] | None, Option(metavar="ROLE=NAME,...", help="Which column has which role.")]
Paradigm = Annotated[
    str | None, Option(metavar="NAME", help="The kind of task, such as bandit. Default: gambling.")
]
Scale = Annotated[
    float | None, Option(metavar="X", help="What amounts are divided by. Default: 1, or 100 for points.")
]
Decks = Annotated[int | None, Option(metavar="N", help="The number of decks or arms. Default: 4 decks.")]
Options = Annotated[
    list[str] | None,
    Option(
        metavar="[COLUMN=]LABEL,...", help="The file's labels for the options, in order, or their number."
    ),
]
Shown = Annotated[
    list[str] | None, Option(metavar="NAME[=LABEL,...]", help="A further column for models to read; repeat.")
]
Cards = Annotated[Path | None, Option(metavar="FILE", help="Card sorting: an answer sheet.")]
Missing = Annotated[list[str] | None, Option(metavar="CODE", help="The code of a missed choice.")]
Covariates = Annotated[Path | None, Option(metavar="FILE", help="A table with a row per participant.")]
Exclude = Annotated[
    list[str] | None,
    Option(metavar="ID,...", help="People to leave out: ids, or a condition such as 'reject == 1'."),
]
Accept = Annotated[
    list[str] | None, Option(metavar="CODE", help="Overrule a refusal or a warning by its code; repeat.")
]

# The flags for reading trials. Each is the keyword of the same name, of `read` or `describe`.
READING_FLAGS: dict[str, Any] = {
    "paradigm": Paradigm,
    "label": Label,
    "columns": Columns,
    "scale": Scale,
    "decks": Decks,
    "options": Options,
    "missing": Missing,
    "covariates": Covariates,
    "shown": Shown,
    "cards": Cards,
    "accept": Accept,
    "exclude": Exclude,
}


def reads_trials(*left_out: str) -> Callable[[Command], Command]:
    """Give a command the flags for reading, less these, in place of its parameter `reading`.

    The command then gets in `reading` a dict of the keywords for the flags that the user gave.
    """
    flags = {name: kind for name, kind in READING_FLAGS.items() if name not in left_out}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            keywords = reading(**{name: given.pop(name) for name in flags})
            command(**given, reading={name: value for name, value in keywords.items() if value is not None})

        # Typer reads a command's flags from its signature and annotations.
        parameters = []
        by_keyword = inspect.Parameter.KEYWORD_ONLY
        for own in inspect.signature(command).parameters.values():
            if own.name != "reading":
                parameters.append(own.replace(kind=by_keyword))
                continue
            for name, kind in flags.items():
                parameters.append(inspect.Parameter(name, by_keyword, default=None, annotation=kind))
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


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
    columns: list[str] | None, options: list[str] | None, shown: list[str] | None, **others: Any
) -> dict[str, Any]:
    """The keywords of `read`, from the flags of the same names."""
    further: dict[str, list[str] | None] = {}
    for text in shown or ():
        further |= (
            _lists("--shown", [text]) if "=" in text else dict.fromkeys(map(str.strip, text.split(",")))
        )
    labels: Any = None
    if options and len(options) == 1 and "=" not in options[0]:
        labels = int(options[0]) if options[0].isdecimal() else options[0].split(",")
    elif options:
        labels = _lists("--options", options)
    parsed = {
        "columns": pairs("--columns", columns, "ROLE=NAME") or None,
        "options": labels,
        "shown": further or None,
    }
    return parsed | {name: None if value == [] else value for name, value in others.items()}


def _lists(flag: str, texts: list[str]) -> dict[str, Any]:
    """'a=x,y', once or repeated, as a dict of lists."""
    if bare := [text for text in texts if "=" not in text]:
        raise InputError(f"When repeated, {flag} takes COLUMN=LABEL,LABEL,..., not {bare[0]!r}.")
    return {name.strip(): labels.split(",") for name, _, labels in (text.partition("=") for text in texts)}
