from bayes_dl.data.reading.tables.sources import MANIFEST  # noqa: F401  # BRIDGE
