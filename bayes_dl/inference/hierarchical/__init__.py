"""The hierarchical method. docs/internals/samplers.md explains why each part keeps the posterior."""
