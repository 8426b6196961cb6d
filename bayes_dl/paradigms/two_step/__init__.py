"""The two-step task: a first choice leads by chance to one of two states, where a second may pay."""
