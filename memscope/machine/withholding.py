"""A descriptor without its secrets, as the records keep it. A key that is not known here is withheld."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from memscope.inputs.validation import fold_keys
from memscope.machine.model import WITHHELD
from memscope.machine.origins import is_shipped
from memscope.machine.platform import Platform

DescriptorFiles = tuple[dict[str, Any], ...]
"""The keys of each of the user's files, the named one first. Only the last `extends`, and a shipped one."""

_PUBLIC = frozenset(
    {"description", "arch", "engine", "governor", "clocks", "memory", "zero_block", "clusters", "caches"}
    | {"banks", "pools", "nodes", "firmware", "boot_loader", "pmu", "thermal", "regulator"}
)
_PROGRAM_NAME = re.compile(r"[\w.+-]*")


def _only(table: Mapping[str, object] | None, *public: str) -> dict[str, object] | None:
    if table is None:
        return None
    return {key: value if key in public or not value else WITHHELD for key, value in fold_keys(table).items()}


def _connect(value: str | Mapping[str, Any]) -> object:
    """Only this machine and an emulator are reached without a login or a command."""
    ways = {} if isinstance(value, str) else {key: each for key, each in fold_keys(value).items() if each}
    if isinstance(board := ways.get("qemu"), Mapping):
        return {"qemu": _only(board, "debian", "suite", "kernel", "cpu", "cpus", "memory", "machine")}
    return "local" if ways.keys() <= {"local"} else WITHHELD


def _toolchain(value: str | Mapping[str, Any]) -> object:
    """A program's plain name stays. Paths tell of the user's home, and flags may be anything."""
    keys = {"prefix": value} if isinstance(value, str) else fold_keys(value)
    is_plain = not keys.get("sdk") and all(_PROGRAM_NAME.fullmatch(str(each)) for each in keys.values())
    return keys if is_plain else WITHHELD


def _entries(*public: str) -> Callable[[Any], object]:
    return lambda entries: {name.lower(): _only(entry, *public) for name, entry in entries.items()}


_PARTLY_PUBLIC: dict[str, Callable[[Any], object]] = {
    "connect": _connect,
    "toolchain": _toolchain,
    "slurm": lambda table: _only(table, "node", "partition", "constraint", "time"),
    "devices": _entries("description", "settle", "timeout"),
    "guests": _entries("kernel", "initramfs", "memory"),
}


def _shown(key: str, value: object) -> object:
    if key in _PUBLIC or not value:
        return value
    return _PARTLY_PUBLIC[key](value) if key in _PARTLY_PUBLIC else WITHHELD


def without_secrets(platform: Platform) -> DescriptorFiles:
    """A shipped file is only named: as a user's own, it would enable the pools that it merely describes."""
    files: list[dict[str, Any]] = []
    base = {}
    for document in platform.documents:
        if is_shipped(document.path):
            base = {"extends": document.path.stem}
            break
        keys = fold_keys(document.data)
        files.append({key: _shown(key, value) for key, value in keys.items() if key != "extends"})
    files = files or [{}]
    files[-1] = base | files[-1]
    if platform.descriptor.connect and platform.descriptor.connect.ssh:
        # `--ssh` may have replaced another way to connect.
        files[0]["connect"] = WITHHELD
    return tuple(files)
