"""A platform's descriptor in a bundle, and the user's own, which knows what must be kept out of it."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from memscope.errors import InputError
from memscope.machine.descriptor import Descriptor
from memscope.machine.model import WITHHELD
from memscope.machine.platform import Platform, load_platform
from memscope.machine.withholding import DescriptorFiles, without_secrets
from memscope.results.records import Context


@dataclass(frozen=True)
class PackedDescriptor:
    path: Path
    withheld: tuple[str, ...]
    """Its keys, such as `devices.codec.command`."""
    notes: tuple[str, ...]


def own_descriptor(name: str, given: Sequence[Platform], listed: Sequence[str], home: Path) -> Platform:
    """`listed` is the campaign's `platforms`. Where no file is found, the descriptor is empty."""
    for platform in given:
        if platform.name == name:
            return platform
    near = [f"{folder}{name}{suffix}" for folder in ("", "platforms/") for suffix in (".yaml", ".yml")]
    for wanted in (*listed, *near, name):
        try:
            platform = load_platform(wanted, beside=home)
        except InputError:
            continue
        if platform.name == name:
            return platform
    return Platform(name, Descriptor())


def _of_an_earlier_release(context: Context, own: Platform) -> tuple[DescriptorFiles, str]:
    said = f"The records of {own.name} do not hold their descriptor"
    if own.documents:
        return without_secrets(own), f"{said}, so it is packed as {own.documents[0].path.name} has it now."
    machine = context.machine
    keys = {
        "connect": WITHHELD,
        "devices": {each.name: {"command": WITHHELD} for each in machine.devices if each.command},
        "guests": {name: each.model_dump(mode="json") for name, each in machine.guests.items()},
    }
    return (keys,), f"{said}, and --platform named none. What is packed in its place only serves to redraw."


def _withheld(table: Mapping[str, Any], within: str = "") -> Iterator[str]:
    for key, value in table.items():
        if value == WITHHELD:
            yield within + key
        elif isinstance(value, Mapping):
            yield from _withheld(value, f"{within}{key}.")


def _without_marks(table: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _without_marks(value) if isinstance(value, Mapping) else value
        for key, value in table.items()
        if value != WITHHELD
    }


def _loadable(keys: Mapping[str, Any]) -> dict[str, Any]:
    """A key that is withheld whole is null, so that nothing is inherited in its place."""
    loadable: dict[str, Any] = dict.fromkeys(keys) | _without_marks(keys)
    for name, device in (keys.get("devices") or {}).items():
        if device and device.get("command"):
            # No machine has this program, so a run that needs the device is refused.
            loadable["devices"][name]["command"] = f"withheld-command-of-{name}"
    return loadable


def _yaml(keys: Mapping[str, Any], withheld: Sequence[str]) -> str:
    writer, text = YAML(pure=True), io.StringIO()
    writer.representer.add_representer(
        type(None), lambda representer, _: representer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    writer.dump(keys, text)
    return (f"# Withheld: {', '.join(withheld)}.\n" if withheld else "") + text.getvalue()


def pack_descriptor(context: Context, own: Platform, folder: Path) -> PackedDescriptor:
    files, note = (context.descriptor, "") if context.descriptor else _of_an_earlier_release(context, own)
    names = [f"{own.name}.yaml", *(f"{own.name}.base{number}.yaml" for number in range(1, len(files)))]
    folder.mkdir(parents=True, exist_ok=True)
    withheld: list[str] = []
    for number, keys in enumerate(files):
        loadable = _loadable(keys)
        if number + 1 < len(files):
            loadable = {"extends": names[number + 1], **loadable}
        if number == 0:
            # With `auto`, another machine might choose the other port.
            loadable["engine"] = context.engine
        (folder / names[number]).write_text(_yaml(loadable, list(_withheld(keys))), "utf-8")
        withheld += _withheld(keys)
    return PackedDescriptor(folder / names[0], tuple(dict.fromkeys(withheld)), (note,) if note else ())
