"""`simulate` and `recover`."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayes_dl as bdl
from bayes_dl.cli import options as o
from bayes_dl.cli.formulas import formula_of
from bayes_dl.errors import InputError

TASK_HELP = (
    "A built-in task such as igt, a .toml task, or a file of trials to take the schedule from. "
    "Default: the standard task of the model's paradigm."
)
Trials = Annotated[int | None, Option(metavar="N", help="Trials per run.")]
Shuffle = Annotated[
    bool | None,
    Option("--shuffle/--fixed-order", help="Reshuffle each cycle of payoffs, or not.", show_default=False),
]
Parameters = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE,...", help="True values, the same for everyone.")
]
Population = Annotated[
    list[str] | None, Option(metavar="NAME=MU:SIGMA,...", help="A population, on the latent scale.")
]
Formula = Annotated[
    list[str] | None, Option(metavar="F", help="What moves a parameter within a run: 'eta ~ mood'.")
]
Conditions = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=VALUE[:TRIALS],...",
        help="A column's values, trial by trial: mood=safe:50,threat:50. Repeat it for another order.",
    ),
]


def paradigm_for(sources: list[Any], given: str | None) -> Any:
    """Return the paradigm that is named, or else that of the fits, or the one that the models are for."""
    from bayes_dl.api.model import paradigm_of
    from bayes_dl.paradigms import find_paradigm

    fits = [source for source in sources if not isinstance(source, str)]
    if given is None and fits:
        return fits[0].trials.paradigm
    return find_paradigm(given or paradigm_of(bdl.get_model(source)._definition for source in sources))


def _is_file_of_trials(text: str) -> bool:
    from bayes_dl.paradigms.tasks import built_in_tasks

    path = Path(text)
    return path.exists() and path.suffix.lower() != ".toml" and text.lower() not in built_in_tasks()


def tasks_in(text: str | None, paradigm: Any, trials: int | None, shuffle: bool | None) -> list[Any]:
    """Return the task that the text names, the tasks seen in a file of trials, or the standard task."""
    sources: list[Any] = [text or paradigm]
    if text and _is_file_of_trials(text):
        observed = bdl.read(text, paradigm=paradigm)
        sources = [observed.select(task=name) for name in observed.tasks]
    return [bdl.get_task(source, n_trials=trials, shuffle=shuffle) for source in sources]


def one_task_in(
    text: str | None, paradigm: Any, trials: int | None = None, shuffle: bool | None = None
) -> Any:
    """Do as `tasks_in`, for a command that takes a single task."""
    task, *others = tasks_in(text, paradigm, trials, shuffle)
    if others:
        raise InputError(
            f"{text} holds several tasks, and one is needed. Save one task's trials on their own."
        )
    return task


def _values(flag: str, texts: list[str] | None, form: str, parse: Callable[[str], Any]) -> Any:
    """Read values by parameter, or by model and parameter where each option starts with `MODEL:`."""
    by_model: dict[str, list[str]] = {}
    for text in texts or ():
        model = text.partition("=")[0].rpartition(":")[0]
        by_model.setdefault(model.strip(), []).append(text.removeprefix(f"{model}:"))
    found = {
        model: {name: parse(value) for name, value in o.pairs(flag, own, form).items()}
        for model, own in by_model.items()
    }
    if "" in found and len(found) > 1:
        raise InputError(f"Start every {flag} with its model, as in MODEL:{form}, or none of them.")
    return found.get("", found) or None


def parameters_in(texts: list[str] | None) -> Any:
    return _values("--parameters", texts, "NAME=VALUE", str)


def population_in(texts: list[str] | None) -> Any:
    return _values("--population", texts, "NAME=MU:SIGMA", lambda text: text.split(":"))


def formula_in(texts: list[str] | None, sources: list[Any]) -> Any:
    models = [source if isinstance(source, str) else source.model for source in sources]
    return formula_of(texts, models, None, {})


def conditions_in(texts: list[str] | None) -> dict[str, list[list[Any]]] | None:
    """Read --conditions as a list of orders for each column. A column that has only numbers is numeric."""
    from bayes_dl.data.trials import MAX_TRIALS

    found: dict[str, list[list[Any]]] = {}
    for text in texts or ():
        name, _, items = (part.strip() for part in text.partition("="))
        order = []
        for item in items.split(","):
            value, colon, times = (part.strip() for part in item.partition(":"))
            if not (name and value) or (colon and not (times.isdecimal() and 0 < int(times) <= MAX_TRIALS)):
                raise InputError(f"--conditions takes NAME=VALUE:TRIALS,VALUE:TRIALS,..., not {text!r}.")
            order += [value] * int(times or 1)
        found.setdefault(name, []).append(order)
    for name, orders in found.items():
        with suppress(ValueError):
            found[name] = [[float(value) for value in order] for order in orders]
    return found or None


def model_or_fit(text: str) -> Any:
    return bdl.load(text) if text.lower().endswith(".nc") else text


def simulate(
    source: Annotated[str, Argument(metavar="MODEL", help="A model's name or card, or a saved fit (.nc).")],
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write. It must not exist yet.")],
    task: Annotated[list[str] | None, Option(metavar="NAME", help=f"{TASK_HELP} Repeat for several.")] = None,
    participants: Annotated[int | None, Option(metavar="N", help="Default: 30, or the fit's own.")] = None,
    paradigm: o.Paradigm = None,
    trials: Trials = None,
    shuffle: Shuffle = None,
    parameters: Parameters = None,
    population: Population = None,
    formula: Formula = None,
    conditions: Conditions = None,
    seed: o.Seed = None,
) -> None:
    """Write simulated trials.

    Parameters come from a fit, from --parameters or --population, or else from the prior.
    """
    from bayes_dl.data.text import printable, write_csv
    from bayes_dl.inference.seeds import resolve_seed

    if out.exists() or not out.parent.is_dir():
        raise InputError(f"{out} already exists, or its folder does not. Choose another file name.")
    if out.suffix.lower() in (".xlsx", ".xls", ".nc"):
        raise InputError(f"Simulated trials are written as CSV. Give {out.name} the ending .csv.")
    model = model_or_fit(source)
    seed = resolve_seed(seed)
    kind = paradigm_for([model], paradigm)
    tasks = [found for text in task or [""] for found in tasks_in(text, kind, trials, shuffle)]
    simulated = bdl.simulate(
        model,
        tasks,
        n_participants=participants,
        parameters=parameters_in(parameters),
        population=population_in(population),
        formula=formula_in(formula, [model]),
        conditions=conditions_in(conditions),
        seed=seed,
    )
    write_csv(simulated.to_frame().join(simulated.trial_columns), out)
    for line in (*simulated.notes, f"{simulated}; seed {seed}. Written to {out}."):
        print(printable(line))


def recover(
    models: Annotated[
        list[str],
        Argument(
            metavar="MODEL...", help="Names, cards or saved fits (.nc). Several give model recovery too."
        ),
    ],
    out: Annotated[Path | None, Option(metavar="DIR", help="A folder to write the tables to.")] = None,
    task: Annotated[str | None, Option(metavar="NAME", help=TASK_HELP)] = None,
    method: Annotated[str, Option(metavar="NAME", help="mle, individual or hierarchical.")] = "individual",
    participants: Annotated[int, Option(metavar="N", help="Participants per cohort.")] = 30,
    repeats: Annotated[int, Option(metavar="N", help="Cohorts per model.")] = 1,
    paradigm: o.Paradigm = None,
    trials: Trials = None,
    shuffle: Shuffle = None,
    parameters: Parameters = None,
    population: Population = None,
    formula: Formula = None,
    conditions: Conditions = None,
    priors: o.Priors = None,
    thorough: Annotated[
        bool, Option("--thorough", help="Add mdl and elpd_future to model recovery.")
    ] = False,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Test whether a design can tell parameters and models apart.

    True values come from the fits, from --parameters or --population, or else from the prior. With several
    models, give one option for each: --population wsls:stay=0:1,shift=0:1.
    """
    from bayes_dl.api.display import flagged
    from bayes_dl.evaluation.recovery_tables import TABLES
    from bayes_dl.study.folder import Folder

    sources = [model_or_fit(text) for text in models]
    schedule = one_task_in(task, paradigm_for(sources, paradigm), trials, shuffle)
    with nullcontext() if out is None else Folder(out) as folder:
        if folder:
            folder.claim(f"recovery_{name}.csv" for name in TABLES)
        result = bdl.recover(
            sources,
            schedule,
            method=method,
            n_participants=participants,
            repeats=repeats,
            parameters=parameters_in(parameters),
            population=population_in(population),
            formula=formula_in(formula, sources),
            conditions=conditions_in(conditions),
            priors=priors,
            thorough=thorough,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
        )
        print(result)
        if folder:
            folder.clear(["recovery_"])
            for name, table in result._tables.items():
                folder.write_table(f"recovery_{name}", table)
            folder.retry_pending()
            print(f"The tables are in {out}.", *flagged(map(str, folder.issues)), sep="\n")
