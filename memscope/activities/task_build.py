"""How a task becomes a program of the build: compiled from C and C++, or copied if it is prebuilt."""

import re
from collections.abc import Sequence

from memscope.build.library import CXX_LIBRARIES, CXX_NAMES, cxx_sources, library_version
from memscope.build.sources import Sources
from memscope.campaign.prebuilt import HOW_TO_LINK
from memscope.campaign.tasks import TaskSource
from memscope.errors import BadValueError, LackingError
from memscope.machine.model import Arch


def check_prebuilt(source: TaskSource, flags: Sequence[str], arch: Arch) -> None:
    if not (prebuilt := source.prebuilt):
        return
    if prebuilt.arch != arch:
        raise LackingError(
            f'"{source.name}" is built for {prebuilt.arch}, and the machine is {arch}',
            f"Build it with a compiler for {arch}. {HOW_TO_LINK}",
            "task",
        )
    if prebuilt.harness != library_version():
        raise BadValueError(
            f'"{source.name}" is linked with the harness of another version of memscope',
            f"Link it again. {HOW_TO_LINK}",
            "task",
        )
    if flags:
        raise BadValueError("a prebuilt task is not compiled", "Put the flags in its own build.", "cflags")


def task_sources(source: TaskSource, flags: Sequence[str], number: int) -> Sources:
    """What templates/agent/harness.mk.j2 makes `task-NUMBER` of."""
    top = f"tasks/{number}" if source.prebuilt else f"tasks/{number}/c"
    files = {f"{top}/{name}": content.decode(errors="surrogateescape") for name, content in source.files}
    if source.prebuilt:
        return Sources(others=files)
    options = [
        *(f"-I{top}/{folder}" for folder in source.folders),
        *(f"{top}/{name}" for name in source.compiled),
        *flags,
        *((CXX_NAMES, *CXX_LIBRARIES) if source.has_cxx else ()),
    ]
    # In gcc's files of options, a backslash makes any character plain.
    quoted = "".join(re.sub(r"([^\w./=+-])", r"\\\1", option) + "\n" for option in options)
    files[f"tasks/{number}/options"] = quoted
    if source.has_cxx:
        return Sources(others=files | cxx_sources(), rules=f"task-{number}: {CXX_NAMES}\n")
    return Sources(others=files)
