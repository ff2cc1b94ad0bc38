"""How much of a program's memory can be put in a pool, and how much cannot."""

import io
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from posixpath import normpath

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from memscope.activities.command import CommandActivity
from memscope.decisions.place.taskset import TaskSet
from memscope.errors import RunError
from memscope.targets.shell import with_variables
from memscope.workflow.chain import CampaignChain, Keys, campaign_text
from memscope.workflow.job import NothingMeasuredError

# Beyond the bytes that were asked for, a heap holds headers and gaps, and it grows in steps of an eighth.
_OVERHEAD = 1.125 * 1.125
_SEPARATORS = ("|", "||", "&&", ";", "&", "(", "{")
_WRAPPERS = ("exec", "env", "nice", "nohup", "time", "command", "if", "then", "else", "while", "do", "!")
_SHOW_PROGRAM = 'path=$(command -v -- "$name") && case $path in /*) cat "$path" ;; esac'


@dataclass(frozen=True)
class Footprint:
    heap: int
    """What its heap takes of a pool."""
    static: int | None
    """The static data in its executables, without shared libraries; None if none could be read."""


def static_data(executable: bytes) -> int | None:
    """The bytes of constant, initialised and zeroed data. None for a script or any other non-ELF file."""
    try:
        sections = [section.header for section in ELFFile(io.BytesIO(executable)).iter_sections()]
    except ELFError:
        return None
    sizes = [
        int(each.sh_size)
        for each in sections
        if each.sh_type in ("SHT_PROGBITS", "SHT_NOBITS")
        and each.sh_flags & SH_FLAGS.SHF_ALLOC
        and not each.sh_flags & SH_FLAGS.SHF_EXECINSTR
    ]
    return sum(sizes) or None


def programs_in(line: str) -> Iterator[str]:
    """The words that plainly name a program. A wrong guess costs no more than a size that is not shown."""
    words = shlex.shlex(line.replace("\n", " ; "), posix=True, punctuation_chars=True)
    words.whitespace_split = True
    expecting = True
    with suppress(ValueError):
        for word in words:
            if word in _SEPARATORS:
                expecting = True
            elif expecting and word not in _WRAPPERS and "=" not in word:
                expecting = False
                yield word


def _executables(chain: CampaignChain, run: CommandActivity, line: str) -> Iterator[bytes]:
    pushed = {file.name: file.path for file in run.files}
    for name in dict.fromkeys(programs_in(line)):
        if "/" in name and normpath(name) in pushed:
            yield pushed[normpath(name)].read_bytes()
        else:
            yield chain.connected.target.run(with_variables(_SHOW_PROGRAM, name=name)).stdout


def footprint(chain: CampaignChain, taskset: TaskSet, name: str, observed: Keys) -> Footprint:
    """From one job or run of `observed`, which is that task with its heap in ordinary memory."""
    number, page = list(taskset.file.task).index(name) + 1, chain.machine.page_size
    text = campaign_text({"experiment": {"heap": {"observed": observed, "samples": 1}}})
    try:
        measured = chain.measure(f"heap-{number}", text)
    except NothingMeasuredError as fault:
        where = taskset.document.locate(("task", name, "run"))
        raise RunError(f'task "{name}" failed: {fault.cause}', fault.remedy, where) from None
    run = taskset.file.task[name].run
    if isinstance(run, CommandActivity):
        executables = list(_executables(chain, run, str(run.command.items[0])))
    else:
        executables = [(measured.folder / "build" / "task-0").read_bytes()]
    # The C library has allocated a little before the count began.
    pages = ceil(float(measured.datasets["heap"]["peak_heap"].max()) * _OVERHEAD / page) + 1
    return Footprint(pages * page, sum(filter(None, map(static_data, executables))) or None)
