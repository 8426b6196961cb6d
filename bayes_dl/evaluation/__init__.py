"""From fits to answers: tables, criteria, comparison, generalization, simulation and recovery."""
