"""`FILE` or `-- COMMAND…`, for the commands that examine one program."""

import fcntl
import os
import shlex
import shutil
import stat
import sys
import termios
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from memscope.cli.options import PLATFORM_HELP, Engine, Label, Ssh, parsed
from memscope.errors import InputError
from memscope.inputs.units import parse_time

if TYPE_CHECKING:
    from memscope.decisions.subject import Subject
    from memscope.workflow.planning import Options

File = Annotated[
    str,
    Parameter(
        name="FILE",
        help="A campaign, whose observed activity is meant. Or end with -- COMMAND…",
        show_default=False,
    ),
]
Time = Annotated[str, Parameter(help="How long all of it may take.")]
_OF_A_COMMAND, _OF_THE_MACHINE = Group("Of a command"), Group("The machine")


def seconds_of(time: str) -> float:
    """A bare number is seconds, which is what one would type."""
    text = f"{time} s" if time.replace(".", "", 1).isdigit() else time
    return parsed("time", parse_time, text, '"90 s" or "5 min"') / 1e9


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SubjectOptions:
    command: Annotated[str | None, Parameter(show=False, allow_leading_hyphen=True)] = None
    """`main` puts here what stood behind `--`, quoted as for a shell."""
    only: Annotated[str | None, Parameter(help="The campaign's experiment, if it has several.")] = None
    threads: Annotated[
        int | None, Parameter(help="Its CPUs; by default as many as it keeps busy.", group=_OF_A_COMMAND)
    ] = None
    prepare: Annotated[
        str | None, Parameter(help="An untimed line for the shell, before each run.", group=_OF_A_COMMAND)
    ] = None
    files: Annotated[
        list[str] | None,
        Parameter(help="Push these, and run it beside them.", group=_OF_A_COMMAND, consume_multiple=True),
    ] = None
    platform: Annotated[str | None, Parameter(help=PLATFORM_HELP, group=_OF_THE_MACHINE)] = None
    ssh: Annotated[Ssh, Parameter(group=_OF_THE_MACHINE)] = None
    engine: Annotated[Engine, Parameter(group=_OF_THE_MACHINE)] = None
    label: Annotated[Label, Parameter(group=_OF_THE_MACHINE)] = ""


def read_subject(verb: str, file: str, given: SubjectOptions) -> "Subject":
    """`verb` is the command of memscope that asks."""
    from memscope.workflow.planning import Options

    if bool(file) == bool(given.command):
        raise InputError(
            f"{verb} takes a command or a campaign, and was given {'both' if file else 'neither'}",
            f"Write `memscope {verb} -- ./program ARGUMENTS`, or `memscope {verb} campaign.toml`.",
        )
    options = Options((given.platform,) if given.platform else (), given.ssh, given.engine, label=given.label)
    if given.command:
        return _of_command(shlex.split(given.command), given, options)
    return _of_campaign(verb, file, given, options)


def _of_campaign(verb: str, file: str, given: SubjectOptions, options: "Options") -> "Subject":
    from memscope.campaign.reading import read_campaign
    from memscope.decisions.subject import Subject
    from memscope.decisions.worst_case.victim import choose_experiment
    from memscope.workflow.planning import platforms_for

    for name in ("threads", "prepare", "files"):
        if getattr(given, name) is not None:
            raise InputError(f"--{name} is for a command", f"Give the observed activity the key {name}.")
    try:
        campaign = read_campaign(file)
    except InputError:
        if file.endswith(".toml") or not shutil.which(next(iter(file.split()), file)):
            raise
        raise InputError(
            f'"{file}" is a program, and no campaign', f"Write `memscope {verb} -- {shlex.quote(file)}`."
        ) from None
    platform, *others = platforms_for(campaign, options)
    if others:
        where = campaign.document.locate(("platforms",))
        raise InputError(f"{verb} is of one machine", "Choose it with --platform.", where)
    return Subject(campaign, choose_experiment(campaign, given.only), platform, options)


def _of_command(words: Sequence[str], given: SubjectOptions, options: "Options") -> "Subject":
    from dataclasses import replace

    from memscope.campaign.reading import file_stem
    from memscope.decisions.subject import Subject
    from memscope.workflow.chain import lone_platform

    if given.only:
        raise InputError("--only names an experiment of a campaign", "Leave it out.")
    platform = lone_platform(replace(options, platforms=options.platforms or ("host",)))
    is_here = platform.is_local and not given.files
    line = _line(words, is_here=is_here)
    observed: dict[str, object] = {"command": line, **surroundings(given, is_local=platform.is_local)}
    observed |= {
        name: value for name in ("threads", "prepare") if (value := getattr(given, name)) is not None
    }
    named = words[0].split() if _is_a_line(words) else words
    program = next((word for word in named if "=" not in word), "").strip("'\"(")
    return Subject.of_command(file_stem(Path(program).stem) or "command", observed, platform, options)


def surroundings(given: SubjectOptions, *, is_local: bool, home: Path = Path()) -> dict[str, object]:
    """The keys that make a command run where the user stands, or else beside its files.

    `home` is the folder of the campaign that is to have them.
    """
    keys: dict[str, object] = {"env": "*"} if is_local else {}
    if given.files:
        return keys | {"files": given.files}
    return keys | ({"directory": os.path.relpath(".", home)} if is_local else {})


def _is_a_line(words: Sequence[str]) -> bool:
    """One word that is no file's name is a line for the shell already, as in `-- 'sort a | uniq'`."""
    first, *arguments = words
    return not arguments and shlex.quote(first) != first and not os.path.exists(first)  # noqa: PTH110


def _line(words: Sequence[str], *, is_here: bool) -> str:
    first = words[0]
    if not first.strip():
        raise InputError("the command is empty", "Name a program behind --.")
    line = f"{{ {first}\n}}" if _is_a_line(words) else shlex.join(words)
    return f"{line}{_own_input(is_here=is_here)} >/dev/null"


def _own_input(*, is_here: bool) -> str:
    """Each run needs the input anew. Without it a program would do less, and its time would mislead."""
    waiting = array("i", [0])
    with suppress(OSError, ValueError):
        if not sys.stdin.isatty():
            fcntl.ioctl(sys.stdin, termios.FIONREAD, waiting)
    if waiting[0] <= 0:
        return ""
    path, facts = Path("/proc/self/fd/0").resolve(), os.fstat(sys.stdin.fileno())
    if is_here and stat.S_ISREG(facts.st_mode) and facts.st_size == waiting[0] and path.is_file():
        return f" <{shlex.quote(os.path.relpath(path))}"
    raise InputError(
        "input waits on stdin, and the command runs many times, so that each run needs it anew",
        "Save it to a file, and quote the whole line: -- 'program <input.txt'."
        " If it reads none, add </dev/null.",
    )
