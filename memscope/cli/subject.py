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

from cyclopts import Parameter

from memscope.cli.names import campaigns_and_programs
from memscope.cli.options import A_PLATFORM, PROGRAM, Engine, Label, Ssh
from memscope.cli.verdicts import VERDICT
from memscope.errors import InputError

if TYPE_CHECKING:
    from memscope.decisions.subject import Subject
    from memscope.workflow.planning import Options

File = Annotated[
    str,
    Parameter(
        name="FILE",
        help="In place of a command: a campaign, whose observed activity is meant.",
        show_default=False,
        group=PROGRAM,
        completer=campaigns_and_programs,
    ),
]
A_TIME = Parameter(help="How long all of it may take.", metavar="TIME")
Time = Annotated[str, A_TIME]
Slowdown = Annotated[
    str | None,
    Parameter(
        help="The slowdown that matters. With this or --junit, reaching it is a failure.",
        metavar="FACTOR",
        show_default="1.1",
        group=VERDICT,
    ),
]
_LIMITS = (1.01, 100)


def factor_of(slowdown: str | None) -> float | None:
    if slowdown is None:
        return None
    with suppress(ValueError):
        if _LIMITS[0] <= (factor := float(slowdown.rstrip("x×"))) <= _LIMITS[1]:
            return factor
    raise InputError(
        f"--slowdown is a factor from {_LIMITS[0]} to {_LIMITS[1]}", "For 10% more time, write 1.1."
    )


def missing_dashes(ours: Sequence[str], program: Sequence[str]) -> InputError:
    line = shlex.join(["memscope", *ours, "--", *program])
    return InputError(
        f'"{program[0]}" is a program, and no campaign',
        f"Put memscope's options first, then --, then the program: `{line}`.",
    )


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SubjectOptions:
    command: Annotated[str | None, Parameter(show=False, allow_leading_hyphen=True)] = None
    """`main` puts here what stood behind `--`, quoted as for a shell."""
    only: Annotated[
        str | None,
        Parameter(help="The experiment of FILE, if it has several.", metavar="NAME", group=PROGRAM),
    ] = None
    threads: Annotated[
        int | None,
        Parameter(
            help="The command's CPUs; by default as many as it keeps busy.", metavar="N", group=PROGRAM
        ),
    ] = None
    prepare: Annotated[
        str | None,
        Parameter(help="An untimed line for the shell, before each run.", metavar="LINE", group=PROGRAM),
    ] = None
    files: Annotated[
        list[str] | None,
        Parameter(
            help="Push these, and run the command beside them.",
            metavar="FILE…",
            group=PROGRAM,
            consume_multiple=True,
        ),
    ] = None
    platform: Annotated[str | None, A_PLATFORM] = None
    ssh: Ssh = None
    engine: Engine = None
    label: Label = ""


def read_subject(verb: str, file: str, given: SubjectOptions) -> "Subject":
    """`verb` is the command of memscope that asks."""
    from memscope.workflow.planning import Options

    if file and given.command:
        raise InputError(
            f'{verb} takes a command or a campaign, and was given both: "{file}" stands before --',
            'Leave it out. If it ends a value, quote that, as in --time "2 min".',
        )
    if not file and not given.command:
        raise InputError(
            f"{verb} takes a command or a campaign, and was given neither",
            f"Write `memscope {verb} -- ./program ARGUMENTS`, or `memscope {verb} campaign.toml`.",
        )
    options = Options((given.platform,) if given.platform else (), given.ssh, given.engine, label=given.label)
    if given.command:
        return _of_command(shlex.split(given.command), given, options)
    return _of_campaign(verb, file, given, options)


def _of_campaign(verb: str, file: str, given: SubjectOptions, options: "Options") -> "Subject":
    from memscope.campaign.reading import read_campaign
    from memscope.decisions.subject import Subject
    from memscope.decisions.victim import choose_experiment
    from memscope.workflow.planning import platforms_for

    try:
        campaign = read_campaign(file)
    except InputError as fault:
        if file.endswith(".toml"):
            raise
        if shutil.which(next(iter(file.split()), file)):
            raise missing_dashes([verb], [file]) from None
        fault.remedy += f"\nFor a program, write `memscope {verb} -- COMMAND`."
        raise
    for name in ("threads", "prepare", "files"):
        if getattr(given, name) is not None:
            raise InputError(f"--{name} is for a command", f"Give the observed activity the key {name}.")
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
