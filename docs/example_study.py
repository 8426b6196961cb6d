"""Write the simulated study that the manual's examples read, into the current folder.

Fifteen controls and fifteen patients play the Iowa and the Soochow gambling task, by the model `pvl_decay`.
The patients care less about losses. Nothing else differs, and age has no effect.
"""

import pandas as pd

import bayes_dl as bdl

# Each parameter's mean and SD on the latent scale.
CONTROLS = {"alpha": (0, 0.4), "lambda": (-0.8, 0.3), "A": (0.6, 0.5), "c": (-1.1, 0.2)}
PATIENTS = CONTROLS | {"lambda": (-1.4, 0.3)}

tasks = [bdl.get_task(name, n_trials=100) for name in ("igt", "sgt")]
groups = []
for seed, (group, population) in enumerate({"control": CONTROLS, "patient": PATIENTS}.items()):
    rows = bdl.simulate("pvl_decay", tasks, population=population, n_participants=15, seed=seed).to_frame()
    number = rows["participant"].factorize()[0] + 1 + 15 * len(groups)
    ids = [f"sim{each:03d}" for each in number]
    groups.append(rows.assign(participant=ids, group=group, age=20 + 7 * number % 40))

study = pd.concat(groups)[["participant", "group", "age", "task", "trial", "deck", "gain", "loss"]]
study.to_csv("study.csv", index=False)

# The same trials, split up as a lab might keep them.
for task, rows in study.drop(columns="age").groupby("task"):
    rows.drop(columns="task").to_csv(f"{task}.csv", index=False)
for group, rows in study.query("task == 'igt'").groupby("group"):
    rows.drop(columns=["group", "age", "task"]).to_csv(f"{group}s.csv", index=False)
study.groupby("participant")["age"].first().to_csv("ages.csv")

# Another study, as a program might log it: 12 people say which way dots move, and are told by turns to be
# fast or to be accurate. That moves their caution, `a`, and nothing else. The first 8 trials are practice.
fast_first = ["speed"] * 68 + ["accuracy"] * 60
accurate_first = ["accuracy"] * 68 + ["speed"] * 60
trials = bdl.simulate(
    "ddm",
    bdl.get_task("two_choice", n_trials=128, deadline=3),
    formula={"a": "~ emphasis"},
    conditions={"emphasis": [fast_first, accurate_first]},
    population={
        "a": (0, 0.2),
        "a_by_emphasis": (-0.5, 0.15),
        "v": (0.7, 0.15),
        "w": (0, 0.1),
        "tau": (0, 0.2),
    },
    n_participants=12,
    seed=1,
)
rows = trials.to_frame().join(trials.trial_columns)
keys = {"1": "f", "2": "j"}
log = {
    "subject": rows["participant"],
    "phase": (rows["trial"] > 8).map({False: "practice", True: "main"}),
    "emphasis": rows["emphasis"],
    "answer": rows["stimulus"].map(keys),
    "key": rows["choice"].map(keys),
    "latency": (1000 * rows["rt"]).round().astype("Int64"),
}
pd.DataFrame(log).to_csv("dots.csv", index=False)
