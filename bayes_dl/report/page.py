"""From a study to the report's files."""

from collections.abc import Callable, Sequence
from functools import partial

from bayes_dl.data.trials import on_tasks
from bayes_dl.display.blocks import Block, Chart, Section, TextTable
from bayes_dl.display.html import as_html, templates
from bayes_dl.errors import count, joined
from bayes_dl.inference.workers import Workers
from bayes_dl.report.export import latex, markdown
from bayes_dl.report.figures import draw_charts
from bayes_dl.report.glossary import Glossary
from bayes_dl.report.manuscript import manuscript_files
from bayes_dl.report.sections.answer import answer_section
from bayes_dl.report.sections.checks import checks_section
from bayes_dl.report.sections.counterparts import counterparts_section
from bayes_dl.report.sections.criteria import criteria_section
from bayes_dl.report.sections.data import data_section
from bayes_dl.report.sections.diagnostics import diagnostics_section
from bayes_dl.report.sections.effects import effects_section
from bayes_dl.report.sections.families import families_section
from bayes_dl.report.sections.generalization import carry_over_section, generalization_section
from bayes_dl.report.sections.headroom import headroom_section
from bayes_dl.report.sections.methods import methods_section
from bayes_dl.report.sections.mixture import mixture_section
from bayes_dl.report.sections.paper import paper_section
from bayes_dl.report.sections.parameters import parameters_section
from bayes_dl.report.sections.people import people_section
from bayes_dl.report.sections.robustness import robustness_section
from bayes_dl.report.sections.times import times_section
from bayes_dl.report.study import Study
from bayes_dl.report.wording.phrases import METHOD_NAMES

# Each section's anchor, its title, and what makes its blocks.
OUTLINE: tuple[tuple[str, str, Callable[[Study], Sequence[Block]]], ...] = (
    ("answer", "The answer", answer_section),
    ("effects", "Effects", effects_section),
    ("robustness", "Whether the effects hold", robustness_section),
    ("data", "Data and behaviour", data_section),
    ("criteria", "All criteria", criteria_section),
    ("headroom", "How good the best model is", headroom_section),
    ("families", "Rules as families", families_section),
    ("people", "Who follows which model", people_section),
    ("mixture", "A mixture of models", mixture_section),
    ("parameters", "Parameters", parameters_section),
    ("counterparts", "Across tasks", counterparts_section),
    ("generalization", "Generalization", generalization_section),
    ("carry-over", "What carries over", carry_over_section),
    ("checks", "Predictive checks", checks_section),
    ("times", "Response times", times_section),
    ("paper", "Tables as in Ahn et al.", paper_section),
    ("diagnostics", "Diagnostics", diagnostics_section),
    ("methods", "Methods", methods_section),
)


def sections_of(study: Study) -> list[Section]:
    """Make the report's sections. One with nothing to show is left out."""
    sections = [Section(anchor, title, make(study)) for anchor, title, make in OUTLINE]
    return [section for section in sections if section.blocks]


def render(study: Study, workers: Workers | None = None) -> dict[str, bytes]:
    """Make the report's files, by their names relative to the folder. The same study gives the same bytes.

    Args:
        workers: They draw the charts. By default this process does.
    """
    sections = sections_of(study)
    blocks = [block for section in sections for block in section.blocks]
    charts = [block for block in blocks if isinstance(block, Chart)]
    drawings = draw_charts(charts, workers or Workers(1))
    glossary = Glossary()
    pictures = {chart: drawing.picture for chart, drawing in drawings.items()}
    template = templates("bayes_dl.report").get_template("report.html.j2")
    page = template.render(
        title="Model comparison" if len(study.models) > 1 else "Model fit",
        headline=_headline(study),
        simulated=study.simulated,
        sections=sections,
        as_html=partial(as_html, linked=glossary.linked, pictures=pictures),
        glossary=glossary,
    )
    figures = {f"figures/{chart.name}.pdf": drawing.pdf for chart, drawing in drawings.items()}
    methods = next(section.blocks for section in sections if section.anchor == "methods")
    return {"report.html": page.encode()} | figures | _exported(blocks) | manuscript_files(methods)


def _headline(study: Study) -> str:
    people = count(len(study.battery.participants), "participant") + on_tasks(study.battery.tasks, joined)
    methods = joined(METHOD_NAMES[method] for method in study.methods)
    return f"{people} · {count(len(study.models), 'model')} · {methods} fits"


def _exported(blocks: Sequence[Block]) -> dict[str, bytes]:
    tables_by_file: dict[str, list[TextTable]] = {}
    for block in blocks:
        if isinstance(block, TextTable) and block.file:
            tables_by_file.setdefault(block.file, []).append(block)
    files = {}
    for name, tables in tables_by_file.items():
        files[f"tables/{name}.tex"] = latex(tables).encode()
        files[f"tables/{name}.md"] = markdown(tables).encode()
    return files
