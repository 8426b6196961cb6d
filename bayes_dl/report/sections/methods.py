"""The section on methods: the text for a paper, with its equations, its priors and its references."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pandas as pd

from bayes_dl.display.blocks import Block, Citation, Equations, Paragraph, Prose, References, Span, TextTable
from bayes_dl.display.rows import like
from bayes_dl.display.typesetting import equations_of
from bayes_dl.errors import InputError
from bayes_dl.modelling.citations import Work, told_apart
from bayes_dl.modelling.parameter import Parameter, prior_of
from bayes_dl.report.study import Study
from bayes_dl.report.wording.methods.comparison import (
    comparison_sentences,
    generalization_sentences,
    group_sentences,
    simulation_sentences,
)
from bayes_dl.report.wording.methods.data import data_sentences
from bayes_dl.report.wording.methods.estimation import between_people, estimation_sentences
from bayes_dl.report.wording.methods.models import (
    model_sentences,
    response_sentences,
    within_run_sentences,
)
from bayes_dl.report.wording.phrases import Sentence, cite

FILES = (
    "To paste this section, open methods/methods.docx in Word or methods/methods.tex in LaTeX. "
    "methods/references.bib has the references."
)


def methods_section(study: Study) -> list[Block]:
    text = methods_text(study)
    listed = told_apart(work for prose in text for span in prose.spans for work in _works(span))

    def lettered(span: Span) -> Span:
        return Citation(tuple(listed[work] for work in span.works)) if isinstance(span, Citation) else span

    data, models, *others = (replace(prose, spans=tuple(map(lettered, prose.spans))) for prose in text)
    equations = [_equations(study, label) for label in study.models]
    references = [References(list(listed.values()))] if listed else []
    return [Paragraph(FILES), data, models, *equations, *others, _priors_table(study), *references]


def _works(span: Span) -> tuple[Work, ...]:
    return span.works if isinstance(span, Citation) else ()


def _equations(study: Study, label: str) -> Equations | Prose:
    """Typeset a model, with the labels of the first task that it was fitted to."""
    tasks = like(study["participants"], pd.Series({"model": label}), "model").get("task", ())
    parts = [part for part in study.battery.parts if set(part.tasks) & set(tasks)]
    try:
        return equations_of(study.models[label], label, parts[0].paradigm.step_columns() if parts else None)
    except InputError as error:
        return Prose((f"The equations of {label} could not be typeset. {error}",))


def methods_text(study: Study) -> list[Prose]:
    """Write a paragraph on each topic that applies."""
    topics: dict[str, Iterable[Sentence]] = {
        "Data.": data_sentences(study),
        "Models.": model_sentences(study),
        "Responses.": response_sentences(study),
        "Changes within a run.": within_run_sentences(study),
        "Estimation.": estimation_sentences(study),
        "Comparison.": [*comparison_sentences(study), *generalization_sentences(study)],
        "Simulation.": simulation_sentences(study),
        "Groups and effects.": group_sentences(study),
        "Software.": _software(study),
    }
    paragraphs = [Prose(tuple(_spans(texts)), lead) for lead, texts in topics.items()]
    return [paragraph for paragraph in paragraphs if paragraph.text]


def _spans(sentences: Iterable[Sentence]) -> Iterator[Span]:
    for position, sentence in enumerate(sentences):
        if position:
            yield " "
        yield from [sentence] if isinstance(sentence, str) else sentence


def _software(study: Study) -> Iterator[Sentence]:
    libraries = ", ".join(
        f"{name} {version}" for name, version in study.versions.items() if name != "bayes_dl"
    )
    yield f"The analysis used bayes_dl {study.versions['bayes_dl']} ({libraries}), with seed {study.seed}."
    if "nuts" in study.samplers.values():
        yield "The No-U-Turn sampler ran on a model built in PyMC", cite("abrilpla2023"), "."


def _extent(parameter: Parameter) -> str:
    if parameter.fixed is not None:
        return f"fixed at {parameter.fixed:g}"
    if parameter.range:
        return "{:g} to {:g}".format(*parameter.range)
    factor = "" if parameter.scale == 1 else f"{parameter.scale:g} \N{MULTIPLICATION SIGN} "
    if parameter.link == "log":
        return f"positive: {factor}exp(latent)"
    return f"any number: {factor}latent"


def _priors_table(study: Study) -> TextTable:
    """Make a line for each parameter, with the models in which it is the same."""
    roles = {}
    if study.methods != ["mle"]:
        roles["Latent prior"] = "mu"
    if "hierarchical" in study.methods:
        roles["Prior on SD"] = "sigma"
    if between_people(study) or study.joint == "correlated":
        roles["Prior on effects"] = "effect"
    models_by_line: dict[tuple[str, ...], list[str]] = {}
    for model, definition in study.models.items():
        for name, parameter in definition.declared.items():
            is_free = parameter.fixed is None
            priors = [str(prior_of(parameter, role)) if is_free else "" for role in roles.values()]
            line = (name, parameter.meaning, _extent(parameter), *priors)
            models_by_line.setdefault(line, []).append(model)
    lines = [[*line, ", ".join(models)] for line, models in models_by_line.items()]
    frame = pd.DataFrame(lines, columns=["Parameter", "Meaning", "Range", *roles, "Models"])
    if len(study.models) == 1:
        frame = frame.drop(columns="Models")
    note = "Priors are on the latent scale. A normal one is given by its mean and SD." if roles else ""
    return TextTable("Ranges and priors", frame, note=note, labels=frame.shape[1], file="priors")
