"""Write the simulated study that the manual's examples read, into the current folder.

Twenty controls and twenty patients play the Iowa and the Soochow gambling task, by the model `pvl_decay`.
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
    rows = bdl.simulate("pvl_decay", tasks, population=population, n_participants=20, seed=seed).to_frame()
    number = rows["participant"].factorize()[0] + 1
    ids = [f"sim_{group[0]}{each:02d}" for each in number]
    groups.append(rows.assign(participant=ids, group=group, age=20 + 7 * number % 40))

COLUMNS = ["participant", "trial", "deck", "gain", "loss"]
study = pd.concat(groups)[["participant", "group", "age", "task", *COLUMNS[1:]]]
study.to_csv("study.csv", index=False)

# The same trials, split up as a lab might keep them.
igt = study.query("task == 'igt'")
igt[COLUMNS].to_csv("igt.csv", index=False)
study.query("task == 'sgt'")[COLUMNS].to_csv("sgt.csv", index=False)
igt.query("group == 'control'")[COLUMNS].to_csv("controls.csv", index=False)
igt.query("group == 'patient'")[COLUMNS].to_csv("patients.csv", index=False)
study.groupby("participant")["age"].first().to_csv("ages.csv")
