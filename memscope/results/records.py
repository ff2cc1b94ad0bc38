"""Raw records: one append-only file of JSON lines for each run. docs/formats.md gives the format."""

import json
import os
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NotRequired, Self, TypedDict

from pydantic import Field

from memscope.errors import InputError, Location, RunError
from memscope.machine.model import Facts, Machine, Port
from memscope.results.controls import Controls
from memscope.results.verification import Verification
from memscope.version import __version__

RECORD_FORMAT = 1
_SYNC_SECONDS = 10
_OF_ANY = {"id": str, "at": str}
_OF_A_POINT = _OF_ANY | {"point": str, "code": str, "log": list}
_FIELDS: dict[str, Mapping[str, type]] = {
    "run": _OF_ANY,
    "visit": {**_OF_A_POINT, "round": int, "batch": int, "samples": int},
    "failure": _OF_A_POINT | {"error": str},
    "crash": _OF_A_POINT | {"error": str},
    "controls": _OF_ANY | {"number": int},
    "fresh": _OF_ANY | {"points": list},
}
# What a power cut leaves of a block that was not yet on the disk. No JSON has it, even in UTF-16.
_HOLE = bytes(4)
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""The exceptions that come from using a line which is not a valid record."""


class Context(Facts):
    """What all the points of a run have in common."""

    digest: str
    machine: Machine
    engine: Port
    compiler: str
    label: str
    governor: str | None = None
    """The one that the run set, if it set one."""
    verification: Verification | None = None
    """What `platform verify` had found by then. Older records have none."""
    descriptor: tuple[dict[str, Any], ...] = ()
    """The descriptor's files, without their secrets. Older records have none."""


class Take(Facts):
    """One measurement of an experiment, or of several that a figure's ratio joins."""

    points: tuple[tuple[str, str, int, int], ...]
    """Each one's two digests, samples and rounds."""
    builds_on: tuple[str, ...] = ()
    """The ids of earlier runs whose records count too."""
    mixed: bool = False
    """`--reuse` put it together from records that were not measured side by side."""


class Content(Facts):
    """A file that a run measured with."""

    kind: Literal["binary", "source", "input", "loop", "placement"]
    """What was built; a task's source or header; a pushed file; a loop of the user's own; a placement."""
    name: str
    sha256: str
    task: str = ""
    """The task that a source or a binary belongs to, as the campaign wrote it."""


class Intent(Facts):
    """What a run set out to measure."""

    takes: tuple[Take, ...] = ()
    files: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For each `files` of the campaign, its entries on a line each, the names that they stood for."""
    contents: tuple[Content, ...] = ()
    """Older records have none."""


class Header(Intent):
    """A file's first line."""

    id: str
    at: str
    context: Context

    @property
    def run(self) -> str:
        return self.id.rpartition("-")[0]


class Part(TypedDict):
    """What one CPU did in a visit. Each list has an entry for each sample; times are ns."""

    role: str
    cpu: int
    loop: str
    size: int
    pool: str
    accesses_per_step: int
    bytes_per_step: int
    in_flight: int
    """Dependent chains; 0 for a loop whose time for an access is no latency."""
    events: list[str]
    started: int
    stopped: int
    warmed: int
    huge: int
    reused: int
    clock_cost: int
    start: list[int]
    end: list[int]
    elapsed: list[int]
    steps: list[int]
    longest_gap: list[int]
    stalled: list[int]
    slices: list[int]
    counts: list[list[int]]
    gaps: NotRequired[list[list[int]]]
    """Beside an observed program: from when to when the loop stood still."""
    tuned: NotRequired[bool]
    """`loop` is what a search chose."""
    wrong: NotRequired[int]
    """Of a read-back: the most wrong words in one pass."""
    time_every: NotRequired[int]
    load_times: NotRequired[list[list[int]]]
    """For each timing of `time_every` loads: their time with the clock's cost, and that cost alone."""


class Run(TypedDict):
    start: int
    end: int
    peak_heap: int
    counts: list[int]
    output: str
    elapsed: int
    steps: int
    """A device's run has these two, and none of the three before them."""
    cpu_time: NotRequired[int]
    idle: NotRequired[int]
    sleeps: NotRequired[int]
    shared: NotRequired[int]


class Profile(TypedDict):
    """Counts since a job's start, at times since its start."""

    job: int
    at: list[int]
    counts: list[list[int]]


class Jobs(TypedDict):
    """An entry for each release; `start` and `end` are 0 for one that was skipped."""

    release: list[int]
    start: list[int]
    end: list[int]
    counts: list[list[int]]
    peak_heap: int
    profile: list[Profile]
    waited: NotRequired[list[int]]
    fitted_period: NotRequired[int]
    extras: NotRequired[list[tuple[str, list[float | None]]]]
    """The task's own measurements, each with its heading."""


class ProgramPart(TypedDict):
    """What a program did in a visit: if observed, `runs` or `jobs`; else `started` and `stopped`."""

    role: str
    cpus: list[int]
    kind: str
    what: str
    events: list[str]
    runs: NotRequired[list[Run]]
    jobs: NotRequired[Jobs]
    working_set: NotRequired[int]
    started: NotRequired[int]
    stopped: NotRequired[int]
    output: NotRequired[str]
    guest: NotRequired[str]
    shell_cost: NotRequired[int]
    tick: NotRequired[int]
    crowded: NotRequired[bool]
    warm_up: NotRequired[dict[str, float]]
    cpu_time: NotRequired[int]
    accesses_per_step: NotRequired[int]
    bytes_per_step: NotRequired[int]
    in_flight: NotRequired[int]
    achieved: NotRequired[int]
    """Of a channel: its operations, page faults or bytes."""
    marks: NotRequired[list[list[int]]]
    """Of a device that is a load: times, each with the steps made by then."""
    gaps: NotRequired[list[list[int]]]


class Sensed(TypedDict):
    """What the sensors said while a visit's load was held. What could not be read is absent or None."""

    power: dict[str, tuple[float, float]]
    """By rail, the mean and the peak in watts."""
    bandwidth: float | None
    """MB/s of all activities together."""
    temperature: float | None
    clock: float | None
    memory_clock: NotRequired[float | None]
    throttled: bool


class AccountPart(TypedDict):
    """What the regulator saw of a CPU or a program. Each list has an entry for each window; bytes and ns."""

    role: str
    cpus: list[int]
    follows: bool
    span: list[int]
    rate: list[int]
    used: list[int]
    reclaimed: list[int]
    best_effort: list[int]
    forgiven: list[int]
    held: list[int]
    overflows: list[int]
    write_rate: NotRequired[list[int]]
    written: NotRequired[list[int]]


class RegulationPart(TypedDict):
    period: int
    traffic: str
    phases: list[dict[str, object]]
    accounts: list[AccountPart]


class PartitionPart(TypedDict):
    """An activity's resctrl group."""

    role: str
    cpus: list[int]
    asked: list[str]
    """The lines that were written to its schemata."""
    schemata: str
    size: str
    """Those two files, when the visit ended."""
    readings: list[dict[str, int]]
    """Of its monitors: `span` in ns, and where they gave them, `moved` and `occupancy` in bytes."""


class PointRecord(TypedDict):
    """A line of the type `visit`, `failure` or `crash`."""

    type: str
    id: str
    at: str
    point: str
    code: str
    log: list[str]
    error: NotRequired[str]
    round: NotRequired[int]
    batch: NotRequired[int]
    samples: NotRequired[int]
    interrupts_off: NotRequired[bool]
    parts: NotRequired[list[Part]]
    programs: NotRequired[list[ProgramPart]]
    regulation: NotRequired[RegulationPart]
    partitions: NotRequired[list[PartitionPart]]
    throttled: NotRequired[bool]
    every_mode: NotRequired[bool]
    """The PMU cannot leave the kernel's work out of its counts."""
    sensed: NotRequired[Sensed]
    attempts: NotRequired[int]
    disturbed: NotRequired[bool]
    controls: NotRequired[int]
    """The number of the controls before it. The next number is that of those after it."""
    around: NotRequired[tuple[Controls, ...]]
    """Those controls. They are added when the record is read."""


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _number(file: Path) -> int:
    digits = re.match(r"[0-9]+", file.name)
    return int(digits[0]) if digits else 0


def record_files(folder: Path) -> list[Path]:
    """Oldest first. They are numbered, since a clock can be wrong."""
    return sorted(folder.glob("*.jsonl"), key=lambda file: (_number(file), file.name))


class RecordWriter:
    """A new file, from which a crash can take only the line being written."""

    def __init__(self, folder: Path, context: Context, intent: Intent, going_on: str) -> None:
        """`going_on` is the command with which an interrupted run goes on."""
        number = max(map(_number, record_files(folder)), default=0) + 1
        self.path = folder / f"{number:04}-{re.sub('[-:]', '', _now())}.jsonl"
        self.run, self._lines, self._synced = secrets.token_hex(5), 0, time.monotonic()
        self._going_on = going_on
        self.has_records = False
        with self._writing():
            folder.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("xb", buffering=0)
        self.write(
            "run",
            format=RECORD_FORMAT,
            memscope=__version__,
            context=context.model_dump(mode="json"),
            **intent.model_dump(mode="json"),
        )

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f"cannot be written: {error.strerror}",
                f"What was measured is kept. Make room, and run {self._going_on}.",
                Location(str(self.path)),
            ) from None

    def write(self, kind: str, **fields: object) -> None:
        self._lines += 1
        self.has_records |= "point" in fields
        record = {"type": kind, "id": f"{self.run}-{self._lines}", "at": _now(), **fields}
        rest = memoryview(json.dumps(record, separators=(",", ":")).encode() + b"\n")
        with self._writing():
            while rest:
                rest = rest[self._file.write(rest) :]
            if kind not in ("visit", "controls") or time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._writing(), self._file:
            os.fsync(self._file.fileno())


def damaged(file: Path, line: int) -> InputError:
    return InputError(
        "this line is not a memscope record",
        "Restore the file, or delete the line; what it held is then measured again.",
        Location(str(file), line),
    )


def read_header(file: Path) -> Header | None:
    """None for a run that ended before its first line was whole."""
    try:
        for number, _, header in _whole_lines(file):
            if (version := header["format"]) > RECORD_FORMAT:
                raise InputError(
                    f"the records have format {version}, and this memscope reads up to {RECORD_FORMAT}",
                    "Upgrade memscope.",
                    Location(str(file), number),
                )
            return Header.model_validate(header)
    except MALFORMED:
        raise InputError(
            "it does not begin with the line that says on which machine it was measured",
            "Restore the file, or move it out of this folder; what it held is then measured again.",
            Location(str(file)),
        ) from None
    return None


def read_records(file: Path) -> Iterator[tuple[int, int, Mapping[str, Any]]]:
    """Each record after the run's own, behind its line's number and its offset."""
    for number, offset, record in islice(_whole_lines(file), 1, None):
        if not _is_record(record):
            raise damaged(file, number)
        if record["type"] == "run":
            raise InputError(
                "another run begins here", "Give each run a file of its own.", Location(str(file), number)
            )
        yield number, offset, record


def _whole_lines(file: Path) -> Iterator[tuple[int, int, Any]]:
    """Skips lines that a crash has damaged. Any other line that is not JSON gives None."""
    offset = 0
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                record = json.loads(line)
            except MALFORMED:
                record = None
            if record is not None or (line.endswith(b"\n") and line.strip(b"\0 \r\n") and _HOLE not in line):
                yield number, offset, record
            offset += len(line)


def _is_record(record: Any) -> bool:
    try:
        return all(
            isinstance(record[name], kind)
            and (kind is not list or all(isinstance(t, str) for t in record[name]))
            for name, kind in _FIELDS[record["type"]].items()
        )
    except MALFORMED:
        return False
