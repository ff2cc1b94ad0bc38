"""A campaign in a bundle, with the files of this machine that it names.

Each file keeps its path from the campaign's folder, so that the campaign can stay as it was written.
"""

import json
import os
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from memscope.activities.placement import Named
from memscope.campaign.files import only_redrawing, plain_path, split_words
from memscope.campaign.reading import Campaign, campaign_of, read_campaign
from memscope.campaign.suite import SUITE
from memscope.campaign.tasks import TaskSource, example_tasks
from memscope.errors import InputError, Location
from memscope.inputs.document import Document, KeyPath, fold_path
from memscope.inputs.toml import parse_toml
from memscope.inputs.units import fold
from memscope.machine.model import Machine
from memscope.results.sharing import bare_cause, machine_json
from memscope.results.storage import load_dataset, save_dataset


@dataclass(frozen=True)
class PackedCampaign:
    to_redraw: Path
    to_repeat: Path
    """Another file, if the campaign names files by paths that hold only on this machine."""
    lacks_files: bool
    source: Campaign
    """As it reads on this machine."""
    measured_files: tuple[Path, ...]
    """The user's own loops, pushed files and placements that are packed, where they lie on this machine."""


def read_stored(name: str, text: str, home: Path) -> Campaign:
    """As for `--offline`: without its pushed files."""
    with only_redrawing({}):
        return campaign_of(parse_toml(home / f"{Path(name).name}.toml", text), name)


def _home(campaign: Campaign) -> Path:
    return plain_path(campaign.document.path.parent)


def own_tasks(campaign: Campaign) -> list[TaskSource]:
    examples = example_tasks()
    tasks = (each for each in campaign.values() if isinstance(each, TaskSource))
    return [each for each in tasks if each.paths[:1] != (examples.get(each.name),)]


def _placements(campaign: Campaign) -> dict[str, Path]:
    """By how each was written."""
    named = (each for each in campaign.values() if isinstance(each, Named))
    return {each.written: plain_path(each.path) for each in named if each.path}


def _pushed(campaign: Campaign) -> list[Path]:
    files = [file.path for activity in campaign.users_programs for file in activity.pushed]
    files += _placements(campaign).values()
    return list(dict.fromkeys([*files, *(path for task in own_tasks(campaign) for path in task.paths)]))


def _imports(campaign: Campaign) -> set[str]:
    """As the figures name them."""
    experiments = {fold(each.name) for each in campaign.experiments}
    return {
        name for figure in campaign.figures for name in figure.experiment if fold(name) not in experiments
    }


def _portable(entry: str, home: Path) -> str:
    """The shortest way from `home`, for a path that starts elsewhere or leaves it."""
    if not entry.startswith(("/", "~")) and ".." not in Path(entry).parts:
        return entry
    return os.path.relpath(home / os.path.expanduser(entry), home)  # noqa: PTH111 (Path's own may raise)


def _portable_task(name: str, home: Path) -> str:
    if os.path.exists(home / name):  # noqa: PTH110 (false for a name that is too long)
        return _portable(name, home)
    words = split_words(name)
    portable = [_portable(word, home) for word in words]
    return name if portable == words else shlex.join(portable)


def _texts(value: object, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, Mapping | list):
        for key, each in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _texts(each, (*path, key))


def _rewritten(document: Document, changes: Mapping[tuple[str, str], str]) -> str:
    """`changes` has new values by key and old value. Comments and layout stay."""
    places, spans = document.find_places(), {}
    for path, old in _texts(document.data):
        key = next(part.lower() for part in reversed(path) if isinstance(part, str))
        new = changes.get((key, old)) or changes.get((key, old.strip()), old)
        if new != old:
            spans[places[fold_path(path)].value] = json.dumps(new, ensure_ascii=False)
    text = document.text
    for (start, end), new in sorted(spans.items(), reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _changes_for_programs(campaign: Campaign) -> dict[tuple[str, str], str]:
    home = _home(campaign)
    entries = [entry for written in campaign.pushed for entry in written.split("\n")]
    changes = {("files", entry): _portable(entry, home) for entry in entries}
    changes |= {("placement", written): _portable(written, home) for written in _placements(campaign)}
    folder = (text for path, text in _texts(campaign.document.data) if fold_path(path) == (SUITE, "folder"))
    changes |= {("folder", written): _portable(written, home) for written in folder}
    return changes | {("task", each.name): _portable_task(each.name, home) for each in own_tasks(campaign)}


def _folder_for(campaign: Campaign, ways: Sequence[str], top: Path) -> Path:
    """So deep that no `..` leaves `top`, and under `campaigns/`, which fixes the campaign's name."""
    below = Path("campaigns", campaign.name).parent
    climbs = max((Path(way).parts.count("..") for way in ways), default=0) - len(below.parts) + 1
    return top.joinpath(*["inputs"] * max(0, climbs), below)


def _copy(path: Path, copy: Path) -> None:
    """A link gives its content, as it does when the file is pushed."""
    shutil.copyfile(path, copy)
    copy.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)


def _copy_import(path: Path, copy: Path) -> None:
    """A dataset of an earlier release has the kernel's whole command line, and programs' output."""
    dataset = load_dataset(path)
    if "campaign_text" in dataset.attrs:
        dataset.attrs["machine"] = machine_json(Machine.model_validate_json(dataset.attrs["machine"]))
        dataset["failure"].values = np.vectorize(bare_cause, otypes=[object])(dataset["failure"].values)
    save_dataset(dataset, copy)


def _check_whole(packed: Path, campaign: Campaign) -> None:
    """A source may include a header by a path that holds only on this machine."""
    found = {os.path.relpath(path, packed.parent) for path in _pushed(read_campaign(packed))}
    for path in _pushed(campaign):
        if os.path.relpath(path, _home(campaign)) not in found:
            raise InputError(
                "this file would not be found in a bundle",
                "Include it by the shortest relative path, and measure again. Or leave out --files.",
                Location(str(path)),
            )


def pack_campaign(stored: Campaign, top: Path, *, with_files: bool) -> PackedCampaign:
    """`stored` is from `read_stored`."""
    home, document = _home(stored), stored.document
    campaign = campaign_of(document, stored.name) if with_files else stored
    measured = [*map(plain_path, campaign.own_loops), *(_pushed(campaign) if with_files else ())]
    copiers: dict[Path, Callable[[Path, Path], None]] = dict.fromkeys(measured, _copy)
    copiers |= {plain_path(home / name): _copy_import for name in _imports(campaign)}
    ways = {path: os.path.relpath(path, home) for path in copiers}
    folder = _folder_for(campaign, list(ways.values()), top)
    folder.mkdir(parents=True)
    for path, way in ways.items():
        copy = plain_path(folder / way)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copiers[path](path, copy)

    changes = {("experiment", name): _portable(name, home) for name in _imports(campaign)}
    to_redraw = to_repeat = folder / document.path.name
    to_redraw.write_text(text := _rewritten(document, changes), "utf-8")
    if with_files:
        # Records are found by these paths as they were written, so the campaign that redraws must keep them.
        if (portable := _rewritten(document, changes | _changes_for_programs(campaign))) != text:
            to_repeat = to_redraw.with_stem(f"{to_redraw.stem}-repeat")
            to_repeat.write_text(portable, "utf-8")
        _check_whole(to_repeat, campaign)
    lacks_files = not with_files and bool(campaign.pushed or own_tasks(campaign) or _placements(campaign))
    return PackedCampaign(to_redraw, to_repeat, lacks_files, campaign, tuple(measured))
