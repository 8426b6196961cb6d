"""What the author of a model touches: agents, rules, parameters, cards and paradigms."""
