"""The digests of the files that a run measures with, for the first line of its records."""

import hashlib
from pathlib import Path

from memscope.activities.task import Task
from memscope.activities.users_program import UsersProgram
from memscope.campaign.reading import Campaign
from memscope.planner.plan import Plan
from memscope.results.ownership import checksum
from memscope.results.records import Content


def contents_of(campaign: Campaign, plan: Plan, build: Path, home: Path) -> list[Content]:
    """`home` is the campaign's folder. Its own relative paths do not hold while Snakemake runs a step."""
    programs = [group.program for group in plan.groups if isinstance(group.program, UsersProgram)]
    tasks = {f"task-{each.number}": each for each in programs if isinstance(each, Task)}
    found = [
        Content(
            kind="binary",
            name=name,
            sha256=checksum(build / name),
            task=tasks[name].what if name in tasks else "",
        )
        for name in ("agent", "memscope.ko", *plan.products)
        if (build / name).is_file()
    ]
    found += (
        Content(kind="source", name=name, sha256=hashlib.sha256(text).hexdigest(), task=task.what)
        for task in tasks.values()
        for name, text in task.source.files
    )
    found += (
        Content(kind="input", name=name, sha256=sha256) for each in programs for name, sha256 in each.files
    )
    found += (
        Content(kind="placement", name=each.placement.written, sha256=each.placement.sha256)
        for each in programs
        if each.placement and each.placement.sha256
    )
    found += (
        Content(kind="loop", name=path.name, sha256=checksum(path))
        for path in (home / each.name for each in campaign.own_loops)
        if path.is_file()
    )
    return sorted(set(found), key=lambda each: (each.kind, each.task, each.name))
