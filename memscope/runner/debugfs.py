"""Leaves the general module loaded on a target, and removes it."""

import shlex
import shutil
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from memscope.build.binaries import build
from memscope.build.sources import write_sources
from memscope.build.toolchain import check_kernel_port, find_toolchain
from memscope.errors import BadValueError, MemscopeError, RunError, UnsupportedError
from memscope.isolation.memguard.meters import plan_regulator
from memscope.machine.model import Pool
from memscope.machine.platform import Platform
from memscope.runner.agent import Agent, Installation
from memscope.runner.debugfs_plan import general_sources, plan_general
from memscope.runner.hooks import HOOK_SECONDS
from memscope.targets.programs import last_lines
from memscope.targets.scratch import scratch_folder
from memscope.targets.survey import survey
from memscope.targets.target import Say, Target

ENTRIES = "/sys/kernel/debug/membench"
LIMITS = "/sys/kernel/debug/memguard"
_MARK = "/sys/module/memscope/parameters/general"
_MOUNT = f"[ -d {ENTRIES} ] || mount -t debugfs debugfs /sys/kernel/debug"


def load_general(
    target: Target, platform: Platform, say: Say, parts: Mapping[str, Sequence[str]] | None = None
) -> tuple[Pool, ...]:
    """Returns the pools by ID; a gap has no size. `parts` is as for `plan_general`."""
    machine, _ = survey(target, platform)
    try:
        check_kernel_port(platform, machine, target)
    except UnsupportedError as obstacle:
        cause = f"no module can be loaded on {platform.name}: {obstacle.cause}"
        raise UnsupportedError(cause, obstacle.remedy) from None
    plan = plan_general(machine, parts)
    toolchain = find_toolchain(platform, machine, "kernel", target)
    say(f"Building the general module for {platform.name}")
    with scratch_folder() as folder:
        write_sources(general_sources(plan, machine), folder / "src")
        try:
            build(folder, toolchain, machine, target)
        except MemscopeError as fault:
            # The error names the build's log, which must therefore outlast this folder.
            kept = tempfile.mkdtemp(prefix="memscope-general-")
            shutil.copytree(folder, kept, dirs_exist_ok=True)
            fault.remedy = fault.remedy.replace(str(folder), kept)
            raise
        _install(target, platform, folder)
    _as_root(target, _MOUNT, "debugfs cannot be mounted", "Mount it on /sys/kernel/debug by hand.")
    try:
        plan_regulator(machine, None, "kernel")
        say(f"The regulator takes its limits in {LIMITS}")
    except BadValueError as lack:
        say(f"It takes no limits, since {lack.cause}")
    return plan.tables.pools


def _install(target: Target, platform: Platform, folder: Path) -> None:
    """The agent would undo `setup` as it leaves, so `teardown` waits for the unloading."""
    staying = platform.descriptor.model_copy(update={"teardown": None})
    installation = Installation(target, replace(platform, descriptor=staying), folder, "platform load")
    try:
        with Agent(installation, threading.Event(), "--stay"):
            pass
    except RunError:
        # A module that is there belongs to a run or to an earlier load, which still needs the set-up.
        with suppress(RunError):
            if target.run("[ -e /sys/module/memscope ]").status:
                _tear_down(target, platform)
        raise


def unload_general(target: Target, platform: Platform) -> bool:
    """False if it was not loaded. A campaign's module is left alone."""
    if target.run(f"[ -e {_MARK} ]").status:
        return False
    _as_root(
        target,
        'PATH="$PATH:/sbin:/usr/sbin" rmmod memscope',
        f"the general module cannot be removed from {platform.name}",
        f"End the programs that use /dev/upool* or {ENTRIES}.",
    )
    _tear_down(target, platform)
    return True


def _tear_down(target: Target, platform: Platform) -> None:
    if script := platform.descriptor.teardown:
        command = shlex.join(["/bin/sh", "-ec", script])
        _as_root(target, command, "the descriptor's teardown command failed", "Try it by hand.")


def _as_root(target: Target, script: str, failure: str, remedy: str) -> None:
    done = target.run(script, privileged=True, timeout=HOOK_SECONDS)
    if done.status:
        raise RunError(f"{failure}:\n{last_lines(done.stderr)}", remedy)
