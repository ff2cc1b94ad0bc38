"""Writes a build's sources: the engine and a port as they ship, and this plan's tables and loops."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import jinja2

from memscope.build.loops.generate import assembly_file
from memscope.build.tables import Tables
from memscope.machine.model import Arch, Port
from memscope.resources import shipped
from memscope.template_cache import template_cache

_KEEPER = "keep_"
"""Begins the name of each kind's file in templates/agent/."""


@dataclass(frozen=True)
class Sources:
    """What a kind of activity or a mechanism adds to a build. Files are by their name in `src/`."""

    agent: Mapping[str, str] = field(default_factory=dict)
    module: Mapping[str, str] = field(default_factory=dict)
    others: Mapping[str, str] = field(default_factory=dict)
    """Those that only `rules` compile."""
    rules: str = ""
    """For the Makefile."""
    products: tuple[str, ...] = ()
    """What those rules make, to be pushed beside the agent."""


def _c_string(text: str) -> str:
    """A C literal in which nothing is special: octal escapes have three digits, and leave no trigraph."""
    plain = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 -_.+"
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in text.encode()) + '"'


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("templates")),
        bytecode_cache=template_cache(__file__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["c_string"] = _c_string
    environment.filters["c_name"] = lambda word: word.upper().replace("-", "_")
    return environment


def fixed_files(folder: str) -> dict[str, str]:
    paths = sorted((shipped("templates") / folder).glob("*.[ch]"))
    return {path.name: path.read_text("utf-8") for path in paths}


def files_under(*folders: str) -> dict[str, str]:
    """The fixed files of these folders, each behind its folder's name."""
    return {f"{folder}/{name}": text for folder in folders for name, text in fixed_files(folder).items()}


def folder_sources(folder: str, **values: object) -> dict[str, str]:
    """The C files of a folder of `templates/`, and its `.c.j2` files rendered with these values."""
    templates = sorted((shipped("templates") / folder).glob("*.c.j2"))
    return fixed_files(folder) | {path.stem: render(f"{folder}/{path.name}", **values) for path in templates}


def _fixed_sources(port: Port) -> tuple[dict[str, str], dict[str, str]]:
    """The agent's files and the module's. A file of the agent named for a port belongs to that port."""
    other = "kernel_" if port == "user" else "user_"
    agent = {name: text for name, text in fixed_files("agent").items() if not name.startswith(other)}
    if port == "user":
        return agent | fixed_files("engine"), {}
    return agent, fixed_files("engine") | fixed_files("kmod")


def _digest(sources: object) -> str:
    return hashlib.sha256(repr(sources).encode()).hexdigest()


def engine_digest(port: Port) -> str:
    """Changes with any source, other than the loops, that takes part in a measurement."""
    return _digest(_fixed_sources(port))


@cache
def folder_digest(*folders: str) -> str:
    return _digest([fixed_files(folder) for folder in folders])


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def make_sources(tables: Tables, arch: Arch, port: Port, additions: Sequence[Sources] = ()) -> dict[str, str]:
    """The files of `src/` by name."""
    agent, module = _fixed_sources(port)
    others: dict[str, str] = {}
    for each in additions:
        agent, module, others = {**agent, **each.agent}, {**module, **each.module}, {**others, **each.others}
    generated = {
        "plan.c": render("engine/plan.c.j2", plan=tables),
        "loops.S": assembly_file(tables.loops, arch),
    }
    kinds = [name.removeprefix(_KEEPER).removesuffix(".c") for name in agent if name.startswith(_KEEPER)]
    agent["kinds.c"] = render("agent/kinds.c.j2", kinds=kinds)
    files = agent | module | generated | others
    files["Makefile"] = render(
        "agent/Makefile.j2",
        agent_sources=[name for name in agent | generated if not name.endswith(".h")],
        rules=dict.fromkeys(each.rules for each in additions if each.rules),
    )
    if port == "kernel":
        objects = [f"{name[:-2]}.o" for name in module | generated if not name.endswith(".h")]
        files["Kbuild"] = render("kmod/Kbuild.j2", module_objects=objects)
    return files


def write_sources(files: Mapping[str, str], folder: Path) -> None:
    """Makes `folder` hold these files and no other."""
    for stale in folder.rglob("*"):
        if stale.relative_to(folder).as_posix() not in files and not stale.is_dir():
            stale.unlink()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode(errors="surrogateescape"))
