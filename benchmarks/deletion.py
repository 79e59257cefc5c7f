"""What a request to forget costs beside training, and how far its shortcuts can be trusted.

    python benchmarks/deletion.py cost TRIPS ROADS FOLDER [--task T] [--users N]
    python benchmarks/deletion.py audit TRIPS ROADS FOLDER [--task T] [--users N]

Both train a model in FOLDER unless one is there. `cost` forgets 20 users and prints the receipt.
`audit` compares the cheap reference with a full retrain, for the users forgotten together and for
one request each, pooled.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import trajdata
import trajmodels
import trajmu
import unlearn
from trajmodels import ModelFolder, Role
from trajmodels.forgetting import auditing
from trajmu.deletion import inputs
from trajmu.deletion.forgetting import trip_sets
from trajmu.deletion.selection import Selection
from trajmu.tasks import TASKS


def cost(folder, trips, options):
    request = trajmu.Request(users=np.unique(trips.user_ids)[1 : 1 + options.users])
    receipt = trajmu.forget(folder.path, trips, request, f"{folder.path}-20", overwrite=True)
    print(receipt)
    for clock, spent, training in (
        ("Wall", receipt.seconds, receipt.training_seconds),
        ("CPU", receipt.cpu_seconds, receipt.training_cpu_seconds),
    ):
        print(f"{clock}: {spent:.1f} s of training's {training:.1f} s, {spent / training:.0%}")


def run(folder, old, sets, method, seed):
    """The method alone: with no unseen trips and no judge, nothing raises its budget."""
    return trajmodels.forget(
        old,
        replace(sets, unseen=sets.unseen[:0]),
        epochs=folder.card.epochs,
        judge=lambda old, new: None,
        method=method,
        seed=seed,
    ).trained


def losses_of(model, sets):
    audited = sets.trips.take(np.append(sets.forget, sets.unseen))
    return auditing.audited_losses(model, audited, len(sets.forget))


def show(title, losses, reference, sets):
    users = sets.trips.user_ids
    found = unlearn.audit_losses(
        losses,
        references=[reference],
        forget_users=users[sets.forget],
        unseen_users=users[sets.unseen],
    )
    print(f"{title:<60} {found.auc:.3f} ({found.low:.3f} to {found.high:.3f})", flush=True)


def audit(folder, trips, options):
    # The users with the most test trips, which are what limits the audit's power.
    roster = folder.roster()
    entry = roster.locate(trips)
    tested = trips.user_ids[(entry >= 0) & (roster.role[entry] == Role.TEST)]
    names, counts = np.unique(tested, return_counts=True)
    users = names[np.argsort(-counts, kind="stable")[: options.users]]
    old, roads = inputs.load(folder, "cpu")
    selection = Selection.of(trajmu.Request(users=users), roster, trips, retrain=False)
    sets = trip_sets(selection, trips, old, roads)[0]
    print(f"{len(users)} users: {len(sets.forget)} trips to forget, {len(sets.unseen)} unseen")

    retrained = run(folder, old, sets, unlearn.Retrain(), seed=11)
    task, examples = retrained.task, retrained.task.examples(sets.trips)
    parts = examples.take(sets.retain), examples.take(sets.validation)
    epochs = auditing.REFERENCE_BUDGET * folder.card.epochs[task.model_name]
    references = {"a full retrain": losses_of(retrained, sets)} | {
        f"a short one, seed {seed}": losses_of(
            auditing.reference_model(task, *parts, epochs, seed), sets
        )
        for seed in (12, 13)
    }

    def show_all(name, losses):
        for against, other in references.items():
            show(f"{name}, against {against}", losses, other, sets)

    show_all("Original", losses_of(old, sets))
    for method in (unlearn.FineTune(), unlearn.Regrow(), unlearn.Retrain()):
        show_all(method.label, losses_of(run(folder, old, sets, method, seed=1), sets))
    show_all("Regrow, one user at a time", one_at_a_time(folder, old, sets))


def one_at_a_time(folder, old, sets):
    """Each user's losses under the model that has forgotten that user alone."""
    pooled = unlearn.Losses(np.zeros(len(sets.forget)), np.zeros(len(sets.unseen)))
    owners = sets.trips.user_ids[sets.forget], sets.trips.user_ids[sets.unseen]
    for seed, user in enumerate(np.unique(owners[0])):
        own = sets.forget[owners[0] == user]
        others = np.setdiff1d(np.union1d(sets.retain, sets.forget), own)
        model = run(folder, old, replace(sets, forget=own, retain=others), unlearn.Regrow(), seed)
        # Scored among all the pooled trips, so that it gets the references' draws.
        for total, part, owner in zip(pooled[:2], losses_of(model, sets)[:2], owners, strict=True):
            total[owner == user] = part[owner == user]
    return pooled


if __name__ == "__main__":
    steps = {step.__name__: step for step in (cost, audit)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("step", choices=steps)
    for name in ("trips", "roads", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--task", choices=TASKS, default="matching")
    parser.add_argument("--users", type=int, default=20)
    options = parser.parse_args()

    trips, model = trajdata.read_trips(options.trips).trips, options.folder / options.task
    if not model.exists():
        roads = options.roads if TASKS[options.task].needs_roads else None
        trajmu.train(trips, model, task=options.task, roads=roads)
    steps[options.step](ModelFolder.open(model), trips, options)
