"""The descriptor's `setup` and `teardown` around the probe. Around a measurement, the agent runs them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memscope.errors import RunError
from memscope.machine.platform import Platform
from memscope.targets.programs import last_lines
from memscope.targets.survey import runs_as_root
from memscope.targets.target import Target

HOOK_SECONDS = 600
# Runs setup, and teardown once its input closes, as it does even if memscope is killed. The trap keeps the
# shell alive until then. It is `:` and not '', since the commands would inherit an ignored signal.
_BRACKET = """
trap : HUP PIPE
sh -ec "$1" </dev/null >&2
echo $?
read -r _
sh -ec "$2" </dev/null >&2
"""


@contextmanager
def set_up(target: Target, platform: Platform) -> Iterator[None]:
    """Holds the machine as a measurement will find it."""
    descriptor = platform.descriptor
    if not descriptor.setup:
        yield
        return
    shell = target.start(
        ["sh", "-c", _BRACKET, "sh", descriptor.setup, descriptor.teardown or ":"],
        privileged=runs_as_root(target, platform),
    )
    status = None
    try:
        with suppress(TimeoutError):
            status = shell.receive(HOOK_SECONDS)
        if status == "0":
            yield
    finally:
        done = shell.finish(HOOK_SECONDS if status else 2)
    if status != "0" or done.status:
        name, status = ("teardown", str(done.status)) if status == "0" else ("setup", status)
        fault = f"failed with status {status}" if status else f"did not end within {HOOK_SECONDS} s"
        cause = f"{platform.name}: the descriptor's {name} command {fault}\n{last_lines(done.stderr)}"
        raise RunError(cause.strip(), "Try it by hand.")
