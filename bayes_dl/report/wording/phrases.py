"""Small pieces of text that the report's sentences share."""

from bayes_dl.data.trials import task_name

METHOD_NAMES = {"mle": "maximum likelihood", "individual": "individual", "hierarchical": "hierarchical"}
PROVISIONAL = "This is provisional: a warning on this fit could change it."


def in_group(group: str | None) -> str:
    """Write ' in the group old', or nothing where groups were not fitted apart."""
    return "" if group is None else f" in the group {group}"


def on_task(task: str, group: str | None) -> str:
    """Start a sentence with 'On igt in the group old'."""
    return f"On {task_name(task)}{in_group(group)}"


def capitalised(text: str) -> str:
    """Make the first letter a capital, and leave names that follow as they are."""
    return text[:1].upper() + text[1:]
