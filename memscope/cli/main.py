"""The `memscope` command: its subcommands, and how errors end it."""

import atexit
import errno
import gc
import io
import os
import shlex
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from memscope.errors import MemscopeError
from memscope.version import __version__
from memscope.workflow.signals import INTERRUPTED

_TAKE_A_COMMAND = ("explain", "worst-case", "pages")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
# Imports make a great many objects and next to no garbage, and Python would search them after every 700.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = App(
    name="memscope",
    help="Measure how each memory of a machine behaves under contention.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
# By name, so that one command does not pay for the imports of all.
app.command(
    "memscope.cli.explain:explain", name="explain", help="Show how much neighbours slow a program, and why."
)
app.command("memscope.cli.campaign:app", name="campaign", help="Run, check and write campaigns.")
app.command("memscope.cli.platform:app", name="platform", help="Descriptors, and the machines behind them.")
app.command("memscope.cli.compare:compare", name="compare", help="Show what changed between two results.")
app.command("memscope.cli.bundle:bundle", name="bundle", help="Pack results for someone else to redraw.")
app.command("memscope.cli.imports:import_file", name="import", help="Convert another tool's output.")
app.command(
    "memscope.cli.characterize:characterize", name="characterize", help="Profile a machine's memories."
)
app.command(
    "memscope.cli.worst_case:worst_case", name="worst-case", help="Search for the stress that hurts most."
)
app.command(
    "memscope.cli.harness:harness",
    name="harness",
    help="Write the library that a prebuilt task is linked with.",
)
app.command("memscope.cli.pages:pages", name="pages", help="Find the objects and pages that matter.")
app.command("memscope.cli.place:place", name="place", help="Choose the pool for each task's memory.")


def _with_the_command_as_one(arguments: Sequence[str]) -> Sequence[str]:
    """What stands behind `--` is the user's command, whose options are none of ours."""
    if "--" not in arguments or arguments[0] not in _TAKE_A_COMMAND:
        return arguments
    end = arguments.index("--")
    command = shlex.join(arguments[end + 1 :])
    return [*arguments[:end], *([f"--command={command}"] if command else [])]


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Python would otherwise search all objects for garbage once more, just before the process ends.
    atexit.register(gc.freeze)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        status: int | None = app(_with_the_command_as_one(arguments), exit_on_error=False)
        sys.stdout.flush()
    except CycloptsError:
        return 2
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
        where = f"{error.filename}: " if error.filename else ""
        # HDF5 puts a page of its own details into strerror.
        cause = os.strerror(error.errno) if error.errno in _NO_ROOM else error.strerror or error
        remedy = (
            " Make room for the results, and run the same command again." if error.errno in _NO_ROOM else ""
        )
        print(f"{where}{cause}\nWhat was measured is kept.{remedy}", file=sys.stderr)
        return 1
    return status or 0
