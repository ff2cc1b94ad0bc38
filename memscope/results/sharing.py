"""What results, which people send to others, tell of their machine, its descriptor and their failures."""

import re
from collections.abc import Sequence
from dataclasses import replace

from memscope.machine.arguments import without_other_arguments
from memscope.machine.model import Machine
from memscope.planner.plan import Group, Plan
from memscope.results.records import Context

_LOG_LINES_KEPT = 60
_OUTPUT = re.compile(r"(\.? ?Its output ends:|,? ?which ends:).*", re.DOTALL)
_NO_NUMBER = re.compile(r'(extract\.\S+ found) ".*", (which is not a plain number)', re.DOTALL)
_READY = re.compile(r'without printing ".*?"(?=\. Its output ends:|\Z)', re.DOTALL)
_LOGIN = re.compile(r"[^\s\"'`(]+@(?=\S)")
_WHERE = ". Its output is in the records, runs/*.jsonl, and `campaign run --offline` shows it."


def context_attributes(context: Context) -> dict[str, str | int]:
    machine = context.machine
    governors = dict.fromkeys(cpu.governor for cpu in machine.cpus if cpu.governor)
    return {
        "engine": context.engine,
        "compiler": context.compiler,
        "kernel": machine.kernel.release if machine.kernel else "",
        "governor": context.governor or ", ".join(governors),
        "label": context.label,
        "machine": machine_json(machine),
        "emulated": int(machine.emulated),
        **_verification(context),
    }


def machine_json(machine: Machine) -> str:
    # With the digest of the other arguments, guesses at a password among them could be tested.
    return machine.model_dump_json(exclude={"kernel": {"other_arguments"}})


def _verification(context: Context) -> dict[str, str]:
    if context.verification is None:
        return {}
    # The state's digest covers the descriptor's `setup`, so guesses at a password in that could be tested.
    return {"verification": context.verification.model_copy(update={"state": ""}).model_dump_json()}


def failure_text(cause: str, log: Sequence[str]) -> str:
    """Without any output of a program. `log` has the kernel's lines."""
    cause = _OUTPUT.sub(_WHERE, without_ready_text(cause))
    cause = _NO_NUMBER.sub(rf"\1 text \2{_WHERE}", cause)
    return "\n".join(map(without_other_arguments, [*cause.split("\n"), *log[-_LOG_LINES_KEPT:]]))


def bare_cause(error: str) -> str:
    """An error's first line, without a login. Further lines quote what some program printed."""
    cause = _NO_NUMBER.sub(r"\1 text \2", _OUTPUT.sub("", without_ready_text(error)))
    return _LOGIN.sub("", cause.partition("\n")[0]).rstrip(":")


def without_ready_text(cause: str) -> str:
    return _READY.sub("without printing its `ready` text", cause)


def shown_command(what: str, machine: Machine) -> str:
    """A program's `what`, unless that is the command of one of the descriptor's devices."""
    return next((f"<the command of {each.name}>" for each in machine.devices if each.command == what), what)


def shareable(plan: Plan) -> Plan:
    """The plan without its descriptor's commands: one to write down, not to run or to name points by."""

    def without_commands(group: Group) -> Group:
        return group._replace(program=group.program and group.kind.shareable(group.program, plan.machine))

    return replace(plan, groups=tuple(map(without_commands, plan.groups)))
