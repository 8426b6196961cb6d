"""`analyze`, `demo` and `report`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayes_dl as bdl
from bayes_dl.cli import options as o
from bayes_dl.cli.formulas import formula_of

# The demo's people, as latent (mu, sigma). They differ enough from the rival models for a dozen to show it.
DEMO_MODEL = "PU-DRI-TIC"
DEMO_POPULATION = {"alpha": (-1.0, 0.4), "lambda": (-0.3, 0.5), "A": (1.3, 0.4), "c": (-1.5, 0.2)}
DEMO_PARTICIPANTS = 12
DEMO_TRIALS = 100


def _names(texts: list[str] | None) -> list[str] | None:
    """Split a flag that is repeated, or has commas."""
    return [name.strip() for text in texts or () for name in text.split(",")] or None


@o.reads_trials()
def analyze(
    files: o.Files,
    *,
    out: o.Out,
    model: o.Models = None,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="mle, individual or hierarchical; repeat for several.")
    ] = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    thorough: Annotated[
        bool, Option("--thorough", help="Add mdl, elpd_future, g2_joint, prior sensitivity and headroom.")
    ] = False,
    reading: dict[str, Any],
    priors: o.Priors = None,
    formula: Annotated[
        list[str] | None,
        Option(metavar="F", help="Covariates: '~ group + age', or 'lambda ~ group'. They add up."),
    ] = None,
    reference: Annotated[
        list[str] | None,
        Option(metavar="COVARIATE=LEVEL", help="The group that the others are set against: group=control."),
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COVARIATE", help="Fit and rank the models within each group.")
    ] = None,
    include: Annotated[
        list[str] | None,
        Option(
            metavar="NAME,...", help="Covariates to show in the tables and report, though no fit uses them."
        ),
    ] = None,
    joint: Annotated[
        str | None, Option(metavar="KIND", help="Also fit 2 to 4 tasks together: correlated or shared.")
    ] = None,
    population: Annotated[
        str, Option(metavar="KIND", help="independent, or correlated to let parameters correlate.")
    ] = "independent",
    spread: Annotated[
        list[str] | None, Option(metavar="F", help="Covariates for how much people differ, as for --formula.")
    ] = None,
    mixture: Annotated[
        list[str] | None,
        Option(metavar="NAME,...", help="Also fit a mixture of these models, such as ev,pvl_decay,guess."),
    ] = None,
    engine: Annotated[str, Option(metavar="NAME", help="fused or scan.")] = "fused",
    sampler: Annotated[str | None, Option(metavar="NAME", help="nuts, in place of smc and marginal.")] = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Fit, compare and generalize models on your trials.

    By default: the paradigm's usual models (for gambling, the eight of Ahn et al. 2008), by all three
    methods, on every task. Run it again on the same folder to carry on where it stopped.

    For tasks of different paradigms, give one battery file (.toml) with each task's file and paradigm.
    """
    chosen: dict[str, Any] = {
        name: value for name, value in {"models": model, "methods": method}.items() if value
    }
    chosen |= {
        "priors": priors,
        "reference": o.pairs("--reference", reference, "COVARIATE=LEVEL") or None,
        "by": by,
        "include": _names(include) or (),
        "joint": joint,
        "population": population,
        "mixture": _names(mixture),
        "engine": engine,
        "sampler": sampler,
    }
    source = o.source_of(files)
    chosen |= reading | {"formula": formula_of(formula, model, source, reading)}
    chosen["spread"] = formula_of(spread, model, source, reading)
    print(
        bdl.analyze(source, out=out, seed=seed, thorough=thorough, jobs=jobs, scheduler=scheduler, **chosen)
    )


def demo(out: o.Out = Path("demo-results"), seed: o.Seed = 1, jobs: o.Jobs = None) -> None:
    """Fit eight models to simulated people, rank them, and predict a second task."""
    from bayes_dl.inference.workers import Workers

    print(
        f"Demo: {DEMO_PARTICIPANTS} simulated people play the Iowa (igt) and the Soochow gambling task (sgt) "
        f"by the model {DEMO_MODEL}.\nEight models are fitted to their igt, and then predict their sgt. "
        "Is the true one found?\n",
        flush=True,
    )
    # Imports are a fifth of the demo, so the workers make theirs while this process makes its own.
    with Workers(jobs).warming_up("bayes_dl.study.jobs", "bayes_dl.report.page"):
        from bayes_dl.api.analysis import analyze_first_task

        tasks: list[Any] = [bdl.get_task(name, n_trials=DEMO_TRIALS) for name in ("igt", "sgt")]
        trials = bdl.simulate(
            DEMO_MODEL, tasks, population=DEMO_POPULATION, n_participants=DEMO_PARTICIPANTS, seed=seed
        )
        print(analyze_first_task(trials, out=out, seed=seed, jobs=jobs))


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that analyze wrote.")], jobs: o.Jobs = None
) -> None:
    """Rebuild the tables and report from saved fits."""
    from bayes_dl.api.analysis import rebuild

    print(rebuild(folder, jobs))
