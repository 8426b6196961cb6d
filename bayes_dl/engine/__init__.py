"""From a model's one definition to everything that runs it: the fused kernel, the scan graph and PyMC."""
