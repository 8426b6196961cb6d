from bayes_dl.data.reading.tables.folders import MANIFEST  # noqa: F401  # BRIDGE
