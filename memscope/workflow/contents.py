"""The digests of the files that a run measures with, for the first line of its records."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from memscope.activities.task import Task
from memscope.activities.users_program import UsersProgram
from memscope.campaign.accesses import Access, shipped_accesses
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
        Content(kind="loop", name=access.path.name, sha256=_digest(access.path.read_bytes()))
        for access in set(_accesses(campaign)) - set(shipped_accesses())
        if access.path.is_file()
    )
    return sorted(set(found), key=lambda each: (each.kind, each.task, each.name))


def _accesses(campaign: Campaign) -> Iterator[Access]:
    for case in (case for experiment in campaign.experiments for case in experiment.cases):
        for sweep in (sweep for each in case.settings.roles.values() for sweep in each.sweeps().values()):
            yield from (item for item in sweep.items if isinstance(item, Access))
