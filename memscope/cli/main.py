"""The `memscope` command: its subcommands, and how errors end it."""

import atexit
import errno
import gc
import io
import os
import shlex
import sys
from collections.abc import Sequence
from itertools import takewhile, zip_longest
from typing import Any

from cyclopts import App, CycloptsError, Group, Parameter

from memscope.cli.options import OPTIONS, TAKE_A_COMMAND
from memscope.errors import InputError, MemscopeError
from memscope.version import __version__
from memscope.workflow.signals import INTERRUPTED

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
# Imports make a great many objects and next to no garbage, and Python would search them after every 700.
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000

_PROGRAM = Group("What slows my program, and what helps?", sort_key=1)
_MACHINE = Group("What is this machine like?", sort_key=2)
_EXPERIMENT = Group("What does my own experiment show, and does a claim hold?", sort_key=3)
_RESULTS = Group("What has changed, and how do results travel?", sort_key=4)
_ITSELF = Group("memscope itself", sort_key=5)

app = App(
    name="memscope",
    help="Tell how much other cores and devices slow a program, through which resource, and what cures it."
    "\n\nStart with: memscope explain -- ./my-program",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=()),
    group_parameters=OPTIONS,
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
# In the order of the help: the group, the name, where the command is in memscope.cli, and its help.
_COMMANDS = (
    (
        _PROGRAM,
        "explain",
        "explain:explain",
        "Show how much neighbours slow a program, and why; --cure finds what helps.",
    ),
    (_PROGRAM, "worst-case", "worst_case:worst_case", "Search for the stressor that slows a program most."),
    (_PROGRAM, "pages", "pages:pages", "Find which of a program's objects and pages matter, and place them."),
    (_PROGRAM, "place", "place:place", "Choose the pool for the memory of each of several tasks."),
    (_MACHINE, "platform", "platform:app", "Probe a machine, check that it is ready, and verify it."),
    (
        _MACHINE,
        "characterize",
        "characterize:characterize",
        "Profile a machine's caches and pools, or --check a profile.",
    ),
    (_EXPERIMENT, "campaign", "campaign:app", "Write, check and run campaigns."),
    (
        _EXPERIMENT,
        "harness",
        "harness:harness",
        "Write the library that a task of your own build is linked with.",
    ),
    (_RESULTS, "compare", "compare:compare", "Show what changed between two results."),
    (_RESULTS, "bundle", "bundle:bundle", "Pack results for someone else to redraw or repeat."),
    (_RESULTS, "import", "imports:import_file", "Convert another tool's output to a dataset."),
    (
        _ITSELF,
        "completion",
        "completion:completion",
        "Print the script that completes commands in a shell."
        "\n\nbash, zsh: add `source <(memscope completion SHELL)` to ~/.bashrc or ~/.zshrc."
        "\n\nfish: add `memscope completion fish | source` to config.fish.",
    ),
)


def _add_commands() -> None:
    """By name, so that one command does not pay for the imports of all."""
    for place, (group, name, target, text) in enumerate(_COMMANDS):
        usage: dict[str, Any] = {}
        if name in TAKE_A_COMMAND:
            usage["usage"] = (
                f"Usage: memscope {name} [OPTIONS] -- COMMAND…\n       memscope {name} [OPTIONS] FILE"
            )
        app.command(f"memscope.cli.{target}", name=name, help=text, group=group, sort_key=place, **usage)
    for flag in ("--help", "--version"):
        app[flag].group = _ITSELF


_add_commands()


def _with_the_command_as_one(arguments: Sequence[str]) -> Sequence[str]:
    """What stands behind `--` is the user's command, whose options are none of ours."""
    if "--" not in arguments or arguments[0] not in TAKE_A_COMMAND:
        return arguments
    end = arguments.index("--")
    command = shlex.join(arguments[end + 1 :])
    return [*arguments[:end], *([f"--command={command}"] if command else [])]


def _refuse_empty_values(arguments: Sequence[str]) -> None:
    """An unset variable of the shell leaves one, which must not pass for the default or for this folder."""
    ours = list(takewhile("--".__ne__, arguments))
    for word, following in zip_longest(ours, ours[1:]):
        option, equals, value = word.partition("=")
        if option.startswith("--") and option != "--label" and (value if equals else following) == "":
            raise InputError(f"{option} has an empty value", "Give it a value, or leave it out.")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Python would otherwise search all objects for garbage once more, just before the process ends.
    atexit.register(gc.freeze)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        _refuse_empty_values(arguments)
        status: int | None = app(_with_the_command_as_one(arguments), print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        from memscope.cli.mistakes import mistake

        print(mistake(app, arguments, error), file=sys.stderr)
        return InputError.exit_status
    except MemscopeError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt as interrupt:
        print(f"Interrupted. {interrupt}".strip(), file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # Whoever read the output has seen enough; Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            print(InputError(f"{error.filename}: {error.strerror}", "Use a shorter name."), file=sys.stderr)
            return InputError.exit_status
        where = f"{error.filename}: " if error.filename else ""
        # HDF5 puts a page of its own details into strerror.
        cause = os.strerror(error.errno) if error.errno in _NO_ROOM else error.strerror or error
        remedy = (
            " Make room for the results, and run the same command again." if error.errno in _NO_ROOM else ""
        )
        print(f"{where}{cause}\nWhat was measured is kept.{remedy}", file=sys.stderr)
        return 1
    return status or 0
