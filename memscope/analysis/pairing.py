"""Finds the datasets in two files or results folders, and which belongs with which."""

from dataclasses import dataclass
from pathlib import Path

from memscope.analysis.source import Source
from memscope.errors import InputError, Location
from memscope.results.tree import Results, datasets_of, is_whole_folder

_IDENTITY = ("campaign", "platform", "experiment")


@dataclass(frozen=True)
class Pairing:
    pairs: list[tuple[Source, Source]]
    unpaired: list[tuple[Source | None, Source | None]]
    """The experiments that only A has, and those that only B has."""
    skipped: list[str]
    """A sentence for each dataset that is left out."""


def _name(results: Results, side: str) -> str:
    return str(results) if isinstance(results, Path) else side


def pair_results(before: Results, after: Results) -> Pairing:
    skipped: list[str] = []
    names = _name(before, "A"), _name(after, "B")
    sides = [_timed(before, names[0], skipped), _timed(after, names[1], skipped)]
    # Where each side has only one campaign, platform or experiment, its name does not have to agree.
    telling = [
        name
        for name in _IDENTITY
        if any(len({source.dataset.attrs.get(name) for source in side.values()}) > 1 for side in sides)
    ]
    if is_whole_folder(before) and is_whole_folder(after) and "experiment" not in telling:
        telling.append("experiment")
    first, second = (_by_identity(side, telling) for side in sides)
    unpaired: list[tuple[Source | None, Source | None]] = []
    # If B is one file, only that experiment is compared.
    if is_whole_folder(after):
        unpaired += [(sides[0][path], None) for key, path in first.items() if key not in second]
    if is_whole_folder(before):
        unpaired += [(None, sides[1][path]) for key, path in second.items() if key not in first]
    for own, others in ((first, second), (second, first)):
        skipped += [f"{path} has no counterpart." for key, path in own.items() if key not in others]
    pairs = [(sides[0][first[key]], sides[1][second[key]]) for key in first if key in second]
    if not pairs:
        raise InputError(
            f"no dataset in {names[0]} has the same {' and '.join(telling)} as one in {names[1]}",
            "Name two .nc files, or the folders of one platform each.",
        )
    return Pairing(pairs, unpaired, skipped)


def _timed(results: Results, name: str, skipped: list[str]) -> dict[str, Source]:
    sources = {file: Source.of(dataset) for file, dataset in datasets_of(results).items()}
    if all(source.emulated for source in sources.values()):
        raise InputError(
            "this was measured in an emulator, whose timing says nothing of speed",
            "Compare results from real machines.",
            Location(name),
        )
    skipped += [
        f"{file} is emulated, and says nothing of speed." for file, s in sources.items() if s.emulated
    ]
    return {file: source for file, source in sources.items() if not source.emulated}


def _by_identity(side: dict[str, Source], telling: list[str]) -> dict[tuple[str, ...], str]:
    found: dict[tuple[str, ...], str] = {}
    for path, source in side.items():
        key = tuple(str(source.dataset.attrs.get(name, "")) for name in telling)
        if found.setdefault(key, path) != path:
            raise InputError(
                f"{found[key]} and {path} are the same experiment on the same platform",
                "Name a folder that holds only one of them.",
            )
    return found
