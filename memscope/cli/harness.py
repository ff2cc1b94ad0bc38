"""`memscope harness`: the library and the headers for a task that is built elsewhere."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from memscope.build.binaries import build_alone
from memscope.build.library import HEADERS, LIBRARY, library_sources
from memscope.build.toolchain import find_toolchain
from memscope.cli.options import PlatformName, Ssh
from memscope.cli.text import tell
from memscope.machine.described import described, is_described
from memscope.machine.platform import load_platform
from memscope.results.ownership import check_replaceable, replacing_ours
from memscope.targets.connect import open_target
from memscope.targets.local import LocalTarget
from memscope.targets.survey import survey
from memscope.workflow.folder import writing_to


def harness(
    folder: Annotated[Path, Parameter(help="Where the library and the headers go.")],
    /,
    *,
    platform: PlatformName = "host",
    ssh: Ssh = None,
) -> None:
    """Write the harness library for a platform, to link a task with in your own build system."""
    loaded, sources = load_platform(platform, ssh=ssh), library_sources()
    for name in (LIBRARY, *HEADERS):
        check_replaceable(folder / name)
    # A descriptor that names the instruction set needs no board, unless only that has a compiler.
    reachable = loaded.descriptor.connect is not None or not is_described(loaded)
    with (
        open_target(loaded, tell) if reachable else LocalTarget(loaded.name, may_ask_for_sudo=False) as target
    ):
        machine = described(loaded) if is_described(loaded) else survey(target, loaded)[0]
        compiler = find_toolchain(loaded, machine, "user", target).agent
        files = {LIBRARY: build_alone(LIBRARY, sources, compiler, machine, target)}
    files |= {name: sources[f"harness/{name}"].encode() for name in HEADERS}
    with writing_to(folder, "Name another folder."):
        for name, content in files.items():
            with replacing_ours(folder / name) as partial:
                partial.write_bytes(content)
    place = shlex.quote(str(folder))
    print(f"Wrote {LIBRARY} and its headers to {place}, for {machine.arch}, with {compiler.name}.")
    print(f"Compile with: -I{place}")
    print(f"Link with:    -static -pthread -L{place} -lmemscope-harness -lm")
    print('Then name the program in a campaign: task = "./PROGRAM"')
