"""The public functions and the objects that they return. They stay thin: the work is in the stages below."""
