"""Whether the files that go into a bundle are those that were measured."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from memscope.bundle.inputs import own_tasks
from memscope.campaign.reading import Campaign
from memscope.errors import InputError, Location
from memscope.results.ownership import checksum
from memscope.results.records import Content, Header

_REMEDY = "Put it back as it was, or run the campaign again."


def _contents(campaign: Campaign, *, with_files: bool) -> Iterator[tuple[Content, Path | str]]:
    """Each with what an error calls it."""
    for path in campaign.own_loops:
        yield Content(kind="loop", name=path.name, sha256=checksum(path)), path
    if not with_files:
        return
    for file in {file for activity in campaign.users_programs for file in activity.pushed}:
        yield Content(kind="input", name=file.name, sha256=checksum(file.path)), file.path
    for task in own_tasks(campaign):
        for name, text in task.files:
            content = Content(
                kind="source", name=name, sha256=hashlib.sha256(text).hexdigest(), task=task.name
            )
            yield content, f"{name} of the task {task.name}"


def check_unchanged(campaign: Campaign, runs: Sequence[Header], *, with_files: bool) -> list[str]:
    """`runs` are those behind the datasets. Gives a note if they are too old to tell."""
    measured = {content for run in runs for content in run.contents}
    known = {(each.kind, each.name, each.task) for each in measured}
    packed = list(_contents(campaign, with_files=with_files))
    for content, name in packed:
        if content not in measured and (content.kind, content.name, content.task) in known:
            raise InputError("this has changed since it was measured", _REMEDY, Location(str(name)))
    pushed = {written: set(names) for run in runs for written, names in run.files.items()}
    for written, names in campaign.pushed.items() if with_files else ():
        if others := sorted(pushed.get(written, set(names)).symmetric_difference(names)):
            raise InputError(f'"{others[0]}" has come or gone since the files were pushed', _REMEDY)
    if packed and not all(run.contents for run in runs):
        return ["Its files are packed as they are now. The records are too old to tell if they have changed."]
    return []
