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
        metavar="[COLUMN=]LABEL,...",
        help="The file's labels for the options, in order (A|B for one), or their number.",
    ),
]
Shown = Annotated[
    list[str] | None, Option(metavar="NAME[=LABEL,...]", help="A further column for models to read; repeat.")
]
Cards = Annotated[Path | None, Option(metavar="FILE", help="Card sorting: an answer sheet.")]
Missing = Annotated[
    list[str] | None, Option(metavar="[COLUMN=]CODE", help="The code of a missed choice; repeat.")
]
Covariates = Annotated[Path | None, Option(metavar="FILE", help="A table with a row per participant.")]
Exclude = Annotated[
    list[str] | None,
    Option(metavar="ID,...", help="People to leave out: ids, or a condition such as 'reject == 1'."),
]
Rows = Annotated[str | None, Option(metavar="CONDITION", help="The rows to read: \"phase == 'learn'\".")]
Derive = Annotated[
    list[str] | None, Option(metavar="NAME=EXPRESSION", help='A new column: "press=rt > 0"; repeat.')
]
Pattern = Annotated[
    str | None, Option(metavar="FORM", help='What file names mean: "{participant}_{session}.csv".')
]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark, where 1.250 is unclear.")]
Offers = Annotated[Path | None, Option(metavar="FILE", help="Discounting: a questionnaire's offers.")]
DelayUnit = Annotated[str | None, Option(metavar="UNIT", help="Discounting: what delays count, as months.")]
TimeUnit = Annotated[str | None, Option(metavar="UNIT", help="The unit of the response times: s or ms.")]
Deadline = Annotated[float | None, Option(metavar="SECONDS", help="How long people had to respond.")]
Accept = Annotated[
    list[str] | None, Option(metavar="CODE", help="Overrule a refusal or a warning by its code; repeat.")
]

# The flags for reading trials. Each is the keyword of the same name, of `read` or `describe`.
READING_FLAGS: dict[str, Any] = {
    "paradigm": Paradigm,
    "label": Label,
    "columns": Columns,
    "rows": Rows,
    "derive": Derive,
    "pattern": Pattern,
    "scale": Scale,
    "decks": Decks,
    "options": Options,
    "missing": Missing,
    "covariates": Covariates,
    "shown": Shown,
    "decimal": Decimal,
    "cards": Cards,
    "offers": Offers,
    "delay_unit": DelayUnit,
    "time_unit": TimeUnit,
    "deadline": Deadline,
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
    """Turn 'a=1,b=2', once or repeated, into a dict."""
    items = [item for text in texts or () for item in text.split(",") if item.strip()]
    return _assignments(flag, items, form)


def _assignments(flag: str, items: Iterable[str], form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items:
        name, _, value = (part.strip() for part in item.partition("="))
        if not name or not value or name in found:
            raise InputError(f"{flag} takes {form}, each name once, not {item!r}.")
        found[name] = value
    return found


def source_of(files: list[str]) -> Any:
    """Give a list of paths, or label -> paths. A path that exists is never split at its '='."""
    by_label: dict[str, list[str]] = {}
    for text in files:
        label, _, path = ("", "", text) if Path(text).exists() or "=" not in text else text.partition("=")
        by_label.setdefault(label, []).append(path)
    if "" not in by_label:
        return by_label or []
    if len(by_label) > 1:
        raise InputError(f"Label every file or none: {by_label[''][0]} has no LABEL= before it.")
    return by_label[""]


def reading(
    columns: list[str] | None, options: list[str] | None, shown: list[str] | None, **others: Any
) -> dict[str, Any]:
    """Turn the flags for reading into the keywords of the same names."""
    keywords: dict[str, Any] = {name: None if value == [] else value for name, value in others.items()}
    keywords["columns"] = pairs("--columns", columns, "ROLE=NAME") or None
    keywords["options"] = _options(options or [])
    keywords["shown"] = _shown(shown or [])
    if keywords.get("derive"):
        keywords["derive"] = _assignments("--derive", keywords["derive"], "NAME=EXPRESSION")
    if keywords.get("missing"):
        keywords["missing"] = _missing(keywords["missing"])
    return keywords


def _options(texts: list[str]) -> Any:
    def labels(text: str) -> list[Any]:
        return [label.split("|") if "|" in label else label for label in text.split(",")]

    if len(texts) == 1 and "=" not in texts[0]:
        return int(texts[0]) if texts[0].isdecimal() else labels(texts[0])
    given = _assignments("When repeated, --options", texts, "COLUMN=LABEL,LABEL,...")
    return {name: labels(text) for name, text in given.items()} or None


def _shown(texts: list[str]) -> dict[str, list[str] | None] | None:
    shown: dict[str, list[str] | None] = {}
    for text in texts:
        name, equals, labels = text.partition("=")
        if equals:
            shown[name.strip()] = labels.split(",")
        else:
            shown |= dict.fromkeys(map(str.strip, text.split(",")))
    return shown or None


def _missing(texts: list[str]) -> list[Any]:
    """Give the codes for every choice, and then a dict of those for one column, if there are any."""
    everywhere: list[Any] = [text for text in texts if "=" not in text]
    by_column: dict[str, list[str]] = {}
    for text in texts:
        name, equals, code = text.partition("=")
        if equals:
            by_column.setdefault(name.strip(), []).append(code)
    return [*everywhere, by_column] if by_column else everywhere
