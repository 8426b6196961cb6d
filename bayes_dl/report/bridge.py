"""What the old runner calls."""  # BRIDGE: the whole module

from typing import Any

from bayes_dl.errors import Issue, Severity
from bayes_dl.report.sections.answer import short_answer
from bayes_dl.report.study import Study


def study_of(tables: Any, context: Any) -> Study:
    run = context["run"]
    settings = context["settings"]
    issues = [issue for part in context["trials"].parts for issue in part.issues]
    for text in context["warnings"]:
        issues.append(
            Issue("other", Severity.SERIOUS if text in context["serious"] else Severity.WARNING, str(text))
        )
    for (group, task, method, model), notes in context["notes"].items():
        issues += [
            Issue("other", Severity.NOTE, str(t), group=group, task=task, method=method, models=(model,))
            for t in notes
        ]
    return Study(
        tables=tables,
        battery=context["trials"],
        models=context["models"],
        issues=issues,
        samplers={method: settings[method]["sampler"] for method in run["methods"] if method in settings},
        priors=next(iter(settings.values()))["priors"],
        draws=context["draws"],
        factors=context["factors"],
        covariates={
            *context["factors"],
            *(n for own in settings.values() for n in own["design"]["standardised"]),
        },
        **{
            key: run[key]
            for key in ("seed", "versions", "simulated", "by", "formula", "joint", "population", "spread")
            if key in run
        },
    )


def answer_in_words(tables: Any, context: Any) -> list[str]:
    return [str(paragraph) for paragraph in short_answer(study_of(tables, context))]
