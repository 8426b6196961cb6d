"""`power`, `design` and `assess`."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayes_dl as bdl
from bayes_dl.api.labelled import as_list
from bayes_dl.cli import options as o
from bayes_dl.cli.simulating import (
    Conditions,
    Formula,
    Population,
    Trials,
    conditions_in,
    formula_in,
    model_or_fit,
    one_task_in,
    paradigm_for,
    population_in,
)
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


def _numbers(flag: str, texts: Iterable[str] | None) -> list[Any]:
    return [_number(flag, item) for item in _items(texts)]


def _numbers_by_name(flag: str, texts: list[str] | None, form: str) -> dict[str, Any]:
    return {name: _number(flag, text) for name, text in o.pairs(flag, texts, form).items()}


def _limits(texts: list[str] | None) -> dict[str, Any] | None:
    limits = {}
    for name, text in o.pairs("--limit", texts, "COLUMN=HIGH or COLUMN=LOW:HIGH").items():
        ends = [_number("--limit", end) for end in text.split(":")]
        limits[name] = ends[0] if len(ends) == 1 else ends
    return limits or None


def _units(texts: list[str] | None) -> Any:
    """Read --round-to: one number, or one by column."""
    if not texts:
        return None
    if len(texts) == 1 and "=" not in texts[0]:
        return _number("--round-to", texts[0])
    return _numbers_by_name("--round-to", texts, "COLUMN=X")


def _task(text: str | None, sources: Any, paradigm: str | None) -> Any:
    """Return the task that the text names, in the paradigm of the first source unless another is given."""
    return one_task_in(text, paradigm_for(as_list(sources)[:1], paradigm))


def _sources(texts: list[str]) -> Any:
    """Open fits and models. Two fits of one model are labelled by their files' names."""
    sources = [model_or_fit(text) for text in texts]
    names = {source if isinstance(source, str) else source.model.name for source in sources}
    stems = [Path(text).stem for text in texts]
    if len(names) < len(sources) and len(set(stems)) == len(sources):
        return dict(zip(stems, sources, strict=True))
    return sources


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
    study: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="groups, slope, visits or conditions. Default: the first or the last, by the effect.",
        ),
    ] = None,
    effect_scale: Annotated[str, Option(metavar="KIND", help="latent or natural.")] = "latent",
    retest: Annotated[float | None, Option(metavar="R", help="The correlation between visits.")] = None,
    population: Population = None,
    formula: Formula = None,
    conditions: Conditions = None,
    paradigm: o.Paradigm = None,
    simulated: Simulated = 5000,
    seed: o.Seed = None,
    out: Out = None,
) -> None:
    """Say how many people and trials a study needs.

    With one model and --effect, the chance of finding it. With several, the chance of picking the true one.
    """
    from bayes_dl.api.power import SIZES

    sources = _sources(models)
    work = partial(
        bdl.power,
        sources,
        effect=_numbers_by_name("--effect", effect, "NAME=SIZE") or None,
        n=_numbers("--n", n) if n else SIZES,
        task=_task(task, sources, paradigm) if task or paradigm else None,
        n_trials=_numbers("--trials", trials) or None,
        study=study,
        effect_scale=effect_scale,
        retest=retest,
        formula=formula_in(formula, as_list(sources)),
        conditions=conditions_in(conditions),
        population=population_in(population),
        simulated=simulated,
        seed=seed,
    )
    _run("power", out, work, lambda result: {"": result.table, ".pdf": _figure(result.plot)})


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
    sources = _sources(models)
    several = len(sources) > 1
    if by and several:
        raise InputError("--by separates the groups of one fit. Give one, or leave --by out.")
    start_is_named = like or (paradigm and not task)
    work = partial(
        bdl.design,
        None if several else sources[0],
        measure=_items(measure) or None,
        separate=sources if several else by,
        like=_task(like, sources, paradigm) if start_is_named else None,
        tasks=[_task(text, sources, paradigm) for text in task or ()],
        rivals=_sources(rival or []),
        population=population_in(population),
        n_trials=trials,
        options=options,
        limits=_limits(limit),
        round_to=_units(round_to),
        good=_items(good) or None,
        candidates=candidates,
        simulated=simulated,
        seed=seed,
    )

    def files(result: Any) -> dict[str, Any]:
        found = {"": result.table, "_rivals": result.rivals, "_separation": result.separation}
        if like or not task:
            found["_task.toml"] = result.task.save
            for ending in ("_trials.csv", "_trials.json"):
                found[ending] = lambda path: result.task.export(path, seed=seed or 0)
        return found | {".pdf": _figure(result.plot)}

    _run("design", out, work, files)


@o.reads_trials("paradigm", "label", "decks", "exclude")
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
    *,
    reading: dict[str, Any],
    seed: o.Seed = None,
    out: Out = None,
) -> None:
    """Measure new people against a reference. This is not a diagnosis."""
    from bayes_dl.data.text import printable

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
    # The reference's paradigm has its number of options, of which one person may not have taken all.
    trials = bdl.read(o.source_of(files), paradigm=against._record.paradigm, **reading)

    def tables(result: Any) -> dict[str, Any]:
        from bayes_dl import plots

        drawn = result.table[result.table["participant"].isin(trials.participants[:MOST_DRAWN])]
        figure = _figure(lambda: plots.assessment(drawn))
        return {"": result.table, "_participants": result.participants, ".pdf": figure}

    values = o.pairs("--given", given, "COVARIATE=VALUE")
    _run("assess", out, lambda: against.assess(trials, covariates=values, task=task, seed=seed), tables)
