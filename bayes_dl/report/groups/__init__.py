"""The part of the report that compares groups, and says how far each effect can be trusted."""
