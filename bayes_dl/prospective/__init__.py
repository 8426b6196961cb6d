"""What a population says about people who have not been tested yet.

`power` and the design of a task (`task_space`, `task_search`) simulate thousands of them, and integrate each
one's parameters out (`posteriors`). `assessment` and `tracking` take one real person, against a `reference`.
"""
