"""`memscope platform`: descriptors, and the machines behind them."""

import json
import shlex
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from memscope.cli.options import OPTIONS, Engine, Flag, PlatformName, Ssh
from memscope.cli.platform_view import connection, descriptor_lines, machine_lines
from memscope.cli.text import columns, printable, tell
from memscope.cli.verdicts import Json, Junit, answering
from memscope.cli.verify import verify
from memscope.errors import InputError, RunError
from memscope.inputs.units import format_size
from memscope.machine.described import described, is_described
from memscope.machine.platform import load_platform, shipped_platforms
from memscope.machine.probe import interpret
from memscope.machine.reading import read_files
from memscope.targets.connect import open_target
from memscope.targets.survey import survey

if TYPE_CHECKING:
    from memscope.report.junit import Result

# A warning fails no build, and must not pass for a check that was met.
_RESULTS: dict[str, "Result"] = {"ok": "pass", "warn": "skipped", "FAIL": "fail"}

app = App(name="platform", group_parameters=OPTIONS)
app.command(verify)


@app.command(name="list")
def list_platforms() -> None:
    """List the shipped descriptors."""
    platforms = map(load_platform, shipped_platforms())
    print(
        *columns(
            (p.name, p.descriptor.arch or "", connection(p), p.descriptor.description) for p in platforms
        ),
        sep="\n",
    )


@app.command
def show(platform: PlatformName = "host") -> None:
    """Show what a descriptor says, with all that it extends. No machine is contacted."""
    loaded = load_platform(platform)
    print(*descriptor_lines(loaded, described(loaded) if is_described(loaded) else None), sep="\n")


@app.command
def probe(
    platform: PlatformName = "host",
    *,
    as_json: Annotated[Flag, Parameter(name="--json", help="Print every fact as JSON.")] = False,
    root: Annotated[
        Path | None,
        Parameter(help="A saved proc/ and sys/, or a saved cpuinfo, to read instead.", metavar="DIR"),
    ] = None,
    device_tree: Annotated[
        Path | None, Parameter(help="A .dtb or .dts file to read instead.", metavar="FILE")
    ] = None,
    ssh: Ssh = None,
) -> None:
    """Show a machine's CPUs, caches, pools and PMUs."""
    if ssh is not None and (root or device_tree):
        raise InputError(
            "--ssh reads a running machine; --root and --device-tree read files", "Give one or the other."
        )
    loaded = load_platform(platform, ssh=ssh)
    if root or device_tree:
        machine, conditions = interpret(read_files(root, device_tree), loaded)
    else:
        with open_target(loaded, tell) as target:
            machine, conditions = survey(target, loaded)
    if as_json:
        print(json.dumps(machine.model_dump() | {"conditions": conditions.model_dump()}, indent=2))
        return
    print(*machine_lines(machine, conditions), sep="\n")
    if any(cache.size is None for cache in machine.caches):
        print(f"\nThe machine does not publish every cache's size. {measuring_offer(platform, ssh)}")


@app.command
def setup(platform: PlatformName = "host") -> None:
    """Fetch an emulated board ahead of its first run."""
    from memscope.targets.qemu.setup import set_up

    set_up(load_platform(platform), print)


@app.command
def doctor(
    platform: PlatformName = "host",
    *,
    ssh: Ssh = None,
    engine: Engine = None,
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    """Check the whole way to a good measurement, and say how to mend what is missing."""
    from memscope.report.junit import Case
    from memscope.runner.doctor import examine

    findings, cases = [], []
    with answering("platform doctor", as_json=as_json, junit=junit) as answer:
        loaded = load_platform(platform, ssh=ssh, engine=engine)
        with open_target(loaded, tell) as target:
            for finding in examine(target, loaded, measuring_offer(platform, ssh)):
                first, *rest = map(printable, f"{finding.text}\n{finding.remedy}".strip().splitlines())
                lines = [
                    f"{finding.verdict:<5} {finding.topic:<12} {first}",
                    *(f"{'':<19}{line}" for line in rest),
                ]
                print(*lines, sep="\n", flush=True)
                result = _RESULTS[finding.verdict]
                findings.append(asdict(finding) | {"verdict": finding.verdict.lower(), "result": result})
                cases.append(Case(f"platform doctor on {loaded.name}", finding.topic, result, [first, *rest]))
        if failed := [case.name for case in cases if case.result == "fail"]:
            tell(f"{loaded.name} is not ready: {', '.join(failed)}\nMend what is marked FAIL, and ask again.")
        return answer.give(cases, lambda: {"platform": loaded.name, "findings": findings}, {})


@app.command
def load(
    platform: PlatformName,
    *,
    ssh: Ssh = None,
    colours: Annotated[
        list[str] | None,
        Parameter(
            alias="--colors",
            help="Adds a pool of ram's pages in these cache colours. May be repeated.",
            metavar="SET",
        ),
    ] = None,
    banks: Annotated[list[str] | None, Parameter(help="The same by DRAM bank.", metavar="SET")] = None,
) -> None:
    """Leave a general module loaded, with the original MEMSCOPE's debugfs entries and /dev/upool<id>."""
    from memscope.runner.debugfs import ENTRIES, load_general
    from memscope.targets.qemu.board import QemuTarget
    from memscope.targets.qemu.visitors import ssh_command

    loaded = load_platform(platform, ssh=ssh, engine="kernel")
    parts = {"colours": colours or [], "banks": banks or []}
    with open_target(loaded, tell) as target:
        rows = [
            (
                str(number),
                pool.name,
                format_size(pool.size),
                f"/dev/upool{number}" if pool.has_device else "",
            )
            for number, pool in enumerate(load_general(target, loaded, tell, parts))
            if pool.size
        ]
        print(f"The general module is loaded on {loaded.name}; its entries are in {ENTRIES}.")
        print(*columns([("ID", "pool", "size", "device"), *rows], "  "), sep="\n")
        if loaded.descriptor.sets_clocks:
            print("The descriptor's `governor` and `clocks` apply to campaigns only, and have not been set.")
        if not isinstance(target, QemuTarget):
            options = shlex.join([platform, *(["--ssh", ssh] if ssh else [])])
            print(f"Campaigns cannot use the kernel port until `memscope platform unload {options}`.")
            return
        emulator = target.emulator()
        with ssh_command(emulator) as command, suppress(KeyboardInterrupt):
            print("The board is emulated, so its times mean nothing. It stays up until Ctrl-C. Log in with:")
            print(f"  {command}", flush=True)
            while emulator.pid is not None:
                time.sleep(0.5)
            raise RunError(f"{loaded.name} has ended:\n{emulator.console()}".strip())


@app.command
def unload(platform: PlatformName, *, ssh: Ssh = None) -> None:
    """Remove the general module."""
    from memscope.runner.debugfs import unload_general

    loaded = load_platform(platform, ssh=ssh, engine="kernel")
    if loaded.descriptor.connect and loaded.descriptor.connect.qemu:
        raise InputError(
            f"{loaded.name} is emulated, and lasts only as long as `memscope platform load`",
            "Press Ctrl-C where that runs.",
        )
    with open_target(loaded, tell) as target:
        removed = unload_general(target, loaded)
    print(f"The general module {'is removed from' if removed else 'was not loaded on'} {loaded.name}.")


def measuring_offer(platform: str, ssh: str | None) -> str:
    options = ["--platform", platform, *(["--ssh", ssh] if ssh else [])]
    return (
        "Give the sizes under `caches` in a descriptor, or read them off the steps in\n"
        f"`memscope campaign run cache-edges {shlex.join(options)}`."
    )
