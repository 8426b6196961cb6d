"""`power`, `design` and `assess`."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayes_dl as bdl
from bayes_dl.cli import options as o
from bayes_dl.cli.simulating import Population, Trials, model_or_fit, paradigm_for, tasks_in, truth_of
from bayes_dl.errors import InputError

Sources = Annotated[
    list[str],
    Argument(metavar="MODEL...", help="Saved hierarchical fits (.nc), or models with --population."),
]
Out = Annotated[Path | None, Option(metavar="DIR", help="A folder for the tables and the figure.")]
Simulated = Annotated[int, Option(metavar="N", help="Simulated people. More make the errors smaller.")]
TASK = "A built-in task, a .toml task, or a file of trials. Default: the fit's own, or the standard one."
MOST_DRAWN = 16


def _number(flag: str, text: str) -> Any:
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        raise InputError(f"{flag} takes numbers, not {text!r}.") from None


def _items(texts: Iterable[str] | None) -> list[str]:
    return [item.strip() for text in texts or () for item in text.split(",") if item.strip()]


def _task(text: str, sources: list[Any], paradigm: str | None) -> Any:
    task, *others = tasks_in(text, paradigm_for(sources, paradigm), None, None)
    if others:
        raise InputError(f"{text} holds several tasks. Save one task's trials on their own.")
    return task


def _sources(texts: list[str]) -> Any:
    """Two fits of one model go by their files' names."""
    sources = [model_or_fit(text) for text in texts]
    names = [source if isinstance(source, str) else source.model.name for source in sources]
    if len(set(names)) < len(names) == len({Path(text).stem for text in texts}):
        return {Path(text).stem: source for text, source in zip(texts, sources, strict=True)}
    return sources


def _first(sources: Any) -> list[Any]:
    return list(sources.values() if isinstance(sources, dict) else sources)[:1]


def _run(
    name: str, out: Path | None, work: Callable[[], Any], files: Callable[[Any], dict[str, Any]]
) -> None:
    """Print the result. In `out`, write each of its files: a table, or a function that fills a path."""
    from bayes_dl.api.display import flagged
    from bayes_dl.data.text import printable
    from bayes_dl.study.folder import Folder

    with nullcontext() if out is None else Folder(out) as folder:
        if folder and out and out.exists():
            folder.claim([f"{name}.csv", f"{name}.pdf"])
        result = work()
        print(result)
        if not folder:
            return
        folder.claim([])
        folder.clear([f"{name}.", f"{name}_"])
        for ending, content in files(result).items():
            if callable(content):
                folder.write(name + ending, content)
            elif len(content):
                folder.write_table(name + ending, content)
        folder.retry_pending()
        print(
            printable(f"The tables and the figure are in {out}."), *flagged(map(str, folder.issues)), sep="\n"
        )


def _figure(draw: Callable[[], Any]) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        import matplotlib

        matplotlib.use("pdf")
        draw().figure.savefig(path, metadata={"CreationDate": None})

    return write


def power(
    models: Sources,
    effect: Annotated[
        list[str] | None, Option(metavar="NAME=SIZE,...", help="The effect to look for, by parameter.")
    ] = None,
    n: Annotated[
        list[str] | None,
        Option("--n", metavar="N,...", help="People; for groups, in each. Default: 10 to 200."),
    ] = None,
    trials: Annotated[list[str] | None, Option(metavar="N,...", help="Lengths of the task.")] = None,
    task: Annotated[str | None, Option(metavar="NAME", help=TASK)] = None,
    study: Annotated[str, Option(metavar="KIND", help="groups, slope or visits.")] = "groups",
    effect_scale: Annotated[str, Option(metavar="KIND", help="latent or natural.")] = "latent",
    retest: Annotated[float | None, Option(metavar="R", help="The correlation between visits.")] = None,
    population: Population = None,
    paradigm: o.Paradigm = None,
    simulated: Simulated = 5000,
    seed: o.Seed = None,
    out: Out = None,
) -> None:
    """Say how many people and trials a study needs.

    With one model and --effect, the chance of finding it. With several, the chance of picking the true one.
    """
    sources, sizes = _sources(models), o.pairs("--effect", effect, "NAME=SIZE")
    chosen: dict[str, Any] = {
        "effect": {name: _number("--effect", size) for name, size in sizes.items()} or None,
        "n_trials": [_number("--trials", item) for item in _items(trials)] or None,
        "task": _task(task or "", _first(sources), paradigm) if task or paradigm else None,
        "population": truth_of(None, population)["population"],
    }
    if n:
        chosen["n"] = [_number("--n", item) for item in _items(n)]
    chosen |= {"study": study, "effect_scale": effect_scale, "retest": retest, "simulated": simulated}
    _run(
        "power",
        out,
        lambda: bdl.power(sources, seed=seed, **chosen),
        lambda result: {"": result.table, ".pdf": _figure(result.plot)},
    )


def design(
    models: Sources,
    measure: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="The parameters to measure. Default: all.")
    ] = None,
    by: Annotated[str | None, Option(metavar="COVARIATE", help="Separate the fit's groups.")] = None,
    like: Annotated[str | None, Option(metavar="NAME", help=f"The task to start from. {TASK}")] = None,
    task: Annotated[
        list[str] | None, Option(metavar="NAME", help="A task to score; repeat. Without --like, no search.")
    ] = None,
    rival: Annotated[
        list[str] | None, Option(metavar="MODEL", help="Another fit or model to score under; repeat.")
    ] = None,
    trials: Trials = None,
    options: Annotated[int | None, Option(metavar="N", help="The number of decks or arms.")] = None,
    limit: Annotated[
        list[str] | None, Option(metavar="COLUMN=[LOW:]HIGH,...", help="Such as gain=2,loss=12.5.")
    ] = None,
    round_to: Annotated[
        list[str] | None, Option(metavar="[COLUMN=]X,...", help="Amounts are multiples of this.")
    ] = None,
    good: Annotated[list[str] | None, Option(metavar="LABEL,...", help="Options that stay good.")] = None,
    population: Population = None,
    paradigm: o.Paradigm = None,
    candidates: Annotated[int, Option(metavar="N", help="How many tasks the search tries.")] = 480,
    simulated: Simulated = 3000,
    seed: o.Seed = None,
    out: Out = None,
) -> None:
    """Search for a better task, or score tasks side by side.

    With one model, the task that best measures its parameters. With several, the one that separates them.
    """
    sources, ranges = _sources(models), o.pairs("--limit", limit, "COLUMN=HIGH or COLUMN=LOW:HIGH")
    ends = {name: [_number("--limit", end) for end in text.split(":")] for name, text in ranges.items()}
    steps: Any = None
    if round_to and len(round_to) == 1 and "=" not in round_to[0]:
        steps = _number("--round-to", round_to[0])
    elif round_to:
        steps = {c: _number("--round-to", x) for c, x in o.pairs("--round-to", round_to, "COLUMN=X").items()}
    if by and len(sources) > 1:
        raise InputError("--by separates the groups of one fit. Give one, or leave --by out.")
    chosen: dict[str, Any] = (
        {"separate": sources} if len(sources) > 1 else {"source": sources[0], "separate": by}
    )
    chosen |= {
        "measure": _items(measure) or None,
        "like": _task(like or "", _first(sources), paradigm) if like or (paradigm and not task) else None,
        "tasks": [_task(text, _first(sources), paradigm) for text in task or ()],
        "rivals": _sources(rival or []),
        "limits": {name: pair[0] if len(pair) == 1 else pair for name, pair in ends.items()} or None,
        "good": _items(good) or None,
        "population": truth_of(None, population)["population"],
    }
    chosen |= {"n_trials": trials, "options": options, "round_to": steps, "candidates": candidates}

    def files(result: Any) -> dict[str, Any]:
        found = {"": result.table, "_rivals": result.rivals, "_separation": result.separation}
        if like or not task:
            found["_task.toml"] = result.task.save
            for ending in ("_trials.csv", "_trials.json"):
                found[ending] = lambda path: result.task.export(path, seed=seed or 0)
        return found | {".pdf": _figure(result.plot)}

    _run("design", out, lambda: bdl.design(simulated=simulated, seed=seed, **chosen), files)


def assess(
    reference: Annotated[Path, Argument(metavar="FIT", help="A saved hierarchical fit or reference (.nc).")],
    files: Annotated[list[str] | None, Argument(metavar="FILE...", help="The new people's trials.")] = None,
    given: Annotated[
        list[str] | None, Option(metavar="COVARIATE=VALUE,...", help="In place of the people's own values.")
    ] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="Which task of a joint fit was played.")] = None,
    share: Annotated[
        Path | None, Option(metavar="FILE", help="Write the reference, without its people's trials.")
    ] = None,
    columns: o.Columns = None,
    scale: o.Scale = None,
    options: o.Options = None,
    missing: o.Missing = None,
    covariates: o.Covariates = None,
    shown: o.Shown = None,
    cards: o.Cards = None,
    seed: o.Seed = None,
    out: Out = None,
) -> None:
    """Measure new people against a reference. It is no diagnosis."""
    from bayes_dl.data.text import printable
    from bayes_dl.paradigms import is_built_in

    if not files and not share:
        raise InputError("Give a file of trials to assess, or --share FILE to write the reference.")
    if share and share.exists():
        raise InputError(f"{share} already exists. Choose another file name.")
    against = bdl.load_reference(reference)
    if share:
        against.save(share)
        print(against, printable(f"Written to {share}, without anyone's trials."), sep="\n")
    if not files:
        return
    paradigm = against._record.paradigm
    others = {"scale": scale, "missing": missing, "covariates": covariates, "cards": cards}
    if not options and is_built_in(paradigm):
        # One person may never have taken the last option.
        others["decks"] = paradigm.columns[paradigm._choices[0]].options or None
    trials = bdl.read(
        o.source_of(files),
        paradigm=paradigm.name if is_built_in(paradigm) else paradigm,
        **o.reading(columns, options, shown, **others),
    )

    def tables(result: Any) -> dict[str, Any]:
        from bayes_dl import plots

        drawn = result.table[result.table["participant"].isin(trials.participants[:MOST_DRAWN])]
        figure = _figure(lambda: plots.assessment(drawn))
        return {"": result.table, "_participants": result.participants, ".pdf": figure}

    values = o.pairs("--given", given, "COVARIATE=VALUE")
    _run("assess", out, lambda: against.assess(trials, covariates=values, task=task, seed=seed), tables)
