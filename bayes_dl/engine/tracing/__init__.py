"""From a model as its author wrote it, in PyTensor expressions, to its program."""
