"""Records as a bundle holds them: with every number, and without what may tell a secret."""

import json
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from memscope.campaign.reading import Campaign
from memscope.machine.arguments import other_arguments, without_other_arguments
from memscope.machine.devices import with_commands
from memscope.machine.model import WITHHELD, Machine
from memscope.machine.platform import Platform
from memscope.planner.plan import Plan
from memscope.planner.planner import make_plan
from memscope.results.identity import PointNames, digest
from memscope.results.ledger import RunFile
from memscope.results.records import MALFORMED, Context, damaged, read_records
from memscope.results.sharing import bare_cause, shown_command
from memscope.runner.masking import Secrets, descriptor_secrets, extracted, with_their_values
from memscope.workflow.job import verified_since

_NEAR = 100
"""Characters."""


def _private_texts(machine: Machine) -> list[str]:
    texts = [text for each in machine.devices for text in (each.command, each.ready)]
    return [text for text in (*texts, *(each.append for each in machine.guests.values())) if text]


def _first_line(path: Path) -> dict[str, Any]:
    with path.open("rb") as lines:
        for line in lines:
            with suppress(*MALFORMED):
                return dict(json.loads(line))
    raise damaged(path, 1)


def _needed(output: str, patterns: Sequence[str]) -> str:
    """As little of an output as gives the same numbers: each pattern's last match."""
    last = [match for pattern in patterns for match in list(re.finditer(pattern, output, re.MULTILINE))[-1:]]
    spans, wanted = sorted({match.span() for match in last}), extracted(output, patterns)
    matches = "".join(f"{output[start:end]}\n" for start, end in spans)
    if extracted(matches, patterns) == wanted:
        return matches
    # A pattern looks beyond its match. Of the text around that, each character stays only if it is needed.
    near = "\n".join(output[max(0, start - _NEAR) : end + _NEAR] for start, end in spans)
    text = near if extracted(near, patterns) == wanted else output
    return Secrets([text]).mask(text, patterns)


class RecordPacker:
    """For the records of one platform. `own` is the user's descriptor, and `packed` the bundle's."""

    def __init__(self, campaign: Campaign, context: Context, own: Platform, packed: Platform) -> None:
        """`campaign` has the experiments that are drawn, and `context` the state that they are drawn in."""
        self._own, self._salt = own, secrets.token_hex(16)
        activities = campaign.users_programs
        figures = [figure for each in activities for figure in getattr(each, "extract", {}).values()]
        self._patterns = list(dict.fromkeys(figure.pattern for figure in figures))
        self._lines_written = {each for each in campaign.values() if isinstance(each, str)}
        self._names: dict[str, str] = {}
        if _private_texts(context.machine):
            stored = Machine.model_validate_json(context.machine.model_dump_json())
            machines = (
                with_commands(context.machine, own.descriptor),
                with_commands(stored, packed.descriptor),
            )
            before, after = (make_plan(campaign.experiments, each, None, context.engine) for each in machines)
            self._names = dict(zip(_point_names(before), _point_names(after), strict=False))

    def _renamed(self, point: str, machine: Machine) -> str:
        """A point's digest may cover a device's command or a guest's arguments, which the bundle lacks."""
        if point in self._names or not _private_texts(machine):
            return self._names.get(point, point)
        return digest(self._salt, point)

    def _header(self, run: RunFile, written: Mapping[str, Any]) -> dict[str, Any]:
        """Without the digests against which a guess at a password could be tested."""
        context = verified_since(run.header.context).model_dump(mode="json")
        context["digest"] = digest(self._salt, context["digest"])
        if kernel := context["machine"]["kernel"]:
            kernel["other_arguments"] = ""
        if verification := context["verification"]:
            verification["state"] = ""
        takes = [take.model_dump(mode="json") for take in run.header.takes]
        for point in (point for take in takes for point in take["points"]):
            point[0] = self._renamed(point[0], run.header.context.machine)
        return {**written, "context": context, "takes": takes}

    def _secrets(self, machine: Machine, written: Mapping[str, Any]) -> Secrets:
        """An earlier release stored the kernel's whole command line, and the devices' commands."""
        kernel = written["context"]["machine"].get("kernel") or {}
        arguments = with_their_values(other_arguments(kernel.get("command_line", "")))
        stored = [text for text in _private_texts(machine) if text != WITHHELD]
        return Secrets([*descriptor_secrets(self._own, stored), *arguments])

    def _record(self, record: Mapping[str, Any], machine: Machine, known: Secrets) -> dict[str, Any]:
        packed = dict(record)
        if "points" in record:
            packed["points"] = [self._renamed(point, machine) for point in record["points"]]
        if "point" in record:
            packed["point"] = self._renamed(record["point"], machine)
            packed["log"] = [known.mask(without_other_arguments(line)) for line in record["log"]]
        if "error" in record:
            error = record["error"]
            for device in (each for each in machine.devices if each.command not in (None, "", WITHHELD)):
                error = error.replace(device.command, shown_command(device.command or "", machine))
            packed["error"] = known.mask(bare_cause(error))
        if "programs" in record:
            packed["programs"] = [self._program(each, machine, known) for each in record["programs"]]
        return packed

    def _program(self, program: Mapping[str, Any], machine: Machine, known: Secrets) -> dict[str, Any]:
        """A program may print anything that it can read."""
        packed = {**program, "what": shown_command(program["what"], machine)}
        # An earlier run's command may hold a password that has since been taken out of the campaign.
        if program["kind"] == "command" and program["what"] not in self._lines_written:
            packed["what"] = WITHHELD
        if program.get("output"):
            packed["output"] = WITHHELD
        if "runs" in program:
            packed["runs"] = [
                {**run, "output": known.mask(_needed(run["output"], self._patterns), self._patterns)}
                if "output" in run
                else run
                for run in program["runs"]
            ]
        return packed

    def _lines(self, run: RunFile) -> Iterator[Mapping[str, Any]]:
        written, machine = _first_line(run.path), run.header.context.machine
        known = self._secrets(machine, written)
        yield self._header(run, written)
        for line, _, record in read_records(run.path):
            try:
                yield self._record(record, machine, known)
            except MALFORMED:
                raise damaged(run.path, line) from None

    def pack(self, runs: Iterable[RunFile], folder: Path) -> None:
        folder.mkdir(parents=True)
        for run in runs:
            with (folder / run.path.name).open("w") as file:
                file.writelines(json.dumps(each, separators=(",", ":")) + "\n" for each in self._lines(run))


def _point_names(plan: Plan) -> list[str]:
    """Cell by cell, so that two plans of one campaign line up."""
    names = PointNames(plan)
    cells = [cell.point for experiment in plan.experiments for cell in experiment.cells]
    needed = [point for experiment in plan.experiments for point in experiment.needed_points]
    return [names.of(point).settings for point in (*cells, *needed)]
