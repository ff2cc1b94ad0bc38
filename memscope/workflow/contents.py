"""The digests of the files that a run measures with, for the first line of its records."""

import hashlib
from pathlib import Path

from memscope.activities.task import Task
from memscope.activities.users_program import UsersProgram
from memscope.campaign.reading import Campaign
from memscope.planner.plan import Plan
from memscope.results.records import Content


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def contents_of(campaign: Campaign, plan: Plan, build: Path) -> list[Content]:
    programs = [group.program for group in plan.groups if isinstance(group.program, UsersProgram)]
    tasks = {f"task-{each.number}": each for each in programs if isinstance(each, Task)}
    found = [
        Content(
            kind="binary",
            name=name,
            sha256=_digest((build / name).read_bytes()),
            task=tasks[name].what if name in tasks else "",
        )
        for name in ("agent", "memscope.ko", *plan.products)
        if (build / name).is_file()
    ]
    found += (
        Content(kind="source", name=name, sha256=_digest(text), task=task.what)
        for task in tasks.values()
        for name, text in task.source.files
    )
    found += (
        Content(kind="input", name=name, sha256=sha256) for each in programs for name, sha256 in each.files
    )
    found += (
        Content(kind="loop", name=path.name, sha256=_digest(path.read_bytes()))
        for path in campaign.own_loops
        if path.is_file()
    )
    return sorted(set(found), key=lambda each: (each.kind, each.task, each.name))
