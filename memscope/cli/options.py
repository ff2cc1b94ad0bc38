"""Options that several commands have, and the groups in which `--help` lists them."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from cyclopts import Group, Parameter

from memscope.cli.names import platform_names
from memscope.errors import BadValueError, InputError
from memscope.inputs.units import parse_share, parse_time

_T = TypeVar("_T")

TAKE_A_COMMAND = ("explain", "worst-case", "pages")
"""The commands for which a user's own may stand behind `--`."""

OPTIONS = Group.create_default_parameters("Options")
PROGRAM = Group("The program", sort_key=1)
MACHINE = Group("The machine", sort_key=2)
RESULTS = Group("The results", sort_key=3)

Flag = Annotated[bool, Parameter(show_default=False)]
_PLATFORM_HELP = "A shipped descriptor's name, or a YAML file."
A_PLATFORM = Parameter(help=_PLATFORM_HELP, metavar="NAME", group=MACHINE, completer=platform_names)
PlatformName = Annotated[str, A_PLATFORM]
PlatformNames = Annotated[list[str] | None, A_PLATFORM, Parameter(help=f"{_PLATFORM_HELP} May be repeated.")]
Ssh = Annotated[str | None, Parameter(help="Reach the machine there.", metavar="USER@HOST", group=MACHINE)]
Engine = Annotated[
    str | None,
    Parameter(
        help="Which port runs: kernel (a module), user (a plain program) or auto.",
        metavar="PORT",
        group=MACHINE,
        completer=lambda _: ("kernel", "user", "auto"),
    ),
]
A_LABEL = Parameter(
    help="State that no probe sees, such as a bitstream.", metavar="TEXT", group=MACHINE, show_default=False
)
Label = Annotated[str, A_LABEL]
Pools = Annotated[
    list[str] | None, Parameter(help="Only this pool. May be repeated.", metavar="NAME", group=MACHINE)
]
Results = Annotated[Path, Parameter(help="The folder for results.", metavar="DIR", group=RESULTS)]
Fresh = Annotated[Flag, Parameter(help="Measure anew what would be reused; old records stay.", group=RESULTS)]
A_THRESHOLD = Parameter(help="The smallest change that counts.", metavar="SHARE")


def parsed(option: str, parse: Callable[[object], _T], text: str, example: str) -> _T:
    try:
        return parse(text)
    except BadValueError as fault:
        raise InputError(f"--{option}: {fault.cause}", f"Write it like {example}.") from None


def seconds_of(time: str) -> float:
    """A bare number is seconds, which is what one would type."""
    text = f"{time} s" if time.replace(".", "", 1).isdigit() else time
    return parsed("time", parse_time, text, '"90 s" or "5 min"') / 1e9


def share_of(threshold: str) -> float:
    return float(parsed("threshold", parse_share, threshold, "10% or 0.1"))
