"""What all kinds whose work is a process have in common. A new kind of activity starts from here."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar, cast

from memscope.activities.kind import ActivityKind
from memscope.build.tables import Tables
from memscope.planner.plan import Group, Interpretation, Program
from memscope.planner.visits import Request, Section
from memscope.results import variables
from memscope.results.identity import digest
from memscope.results.loads import absent_loads
from memscope.results.records import PointRecord
from memscope.results.schema import raised
from memscope.results.variables import Observation, Reader

P = TypeVar("P", bound=Program)

TIMES_OF_A_RUN = (
    variables.TIME.read(lambda sample: sample.start),
    variables.ELAPSED.read(lambda sample: sample.end - sample.start),
    variables.RESPONSE.read(lambda sample: sample.end - sample.start),
)


def overlap_flag(record: PointRecord, window: int, start: int, end: int) -> int:
    return raised(no_overlap=bool(absent_loads(record, window, start, end)))


class ProgramKind(ActivityKind, Generic[P]):
    """By default a sample is one run, of which the agent reports `start` and `end`."""

    judged_by: str | None = "response"
    spoiled_by: tuple[str, ...] = ("preempted",)
    warm_up = 1
    """Runs or jobs that begin each visit, and are not reported."""

    @property
    def keeper(self) -> str:
        """The NAME of its file templates/agent/keep_NAME.c."""
        return self.name

    def program_of(self, group: Group) -> P:
        return cast(P, group.program)

    def describe(self, group: Group, tables: Tables) -> str:
        return f"{self.name} {self.program_of(group).what}"

    @abstractmethod
    def asked_for(self, program: P, tables: Tables) -> tuple[object, ...]:
        """Every setting that bears on the measurement, listed one by one: see `ActivityKind.identity`."""

    def also_asked_for(self, program: P) -> dict[str, object]:
        """Settings that several kinds share, by name, and only those that are not at their defaults."""
        return {}

    def made_with(self, program: P) -> tuple[object, ...]:
        """What else bears on it, other than the agent's own sources."""
        return ()

    def identity(self, group: Group, tables: Tables) -> tuple[tuple[object, ...], tuple[object, ...]]:
        program = self.program_of(group)
        settings = digest(*self.asked_for(program, tables))
        if further := self.also_asked_for(program):
            settings = digest(settings, further)
        if guest := program.guest:
            settings = digest(settings, guest.name, guest.memory, guest.append)
        return (settings,), self.made_with(program)

    @abstractmethod
    def arguments(self, group: Group, request: Request) -> Sequence[str]:
        """What its keeper finds in `program->arguments`: one or more."""

    def numbers(self, program: P) -> dict[str, int]:
        """Further members of `struct program`."""
        return {}

    def texts(self, program: P, tables: Tables) -> dict[str, str]:
        return {}

    def sections(self, group: Group, request: Request) -> Iterator[Section]:
        program = self.program_of(group)
        numbers = {
            "runs": request.samples,
            "warmup": self.warm_up,
            "timeout": program.timeout + (request.samples + self.warm_up) * program.period,
            "settle": program.settle,
            "events": group.event_set(0, request.visit.batch),
            **self.numbers(program),
        }
        texts = [("kind", self.keeper), *(("argument", word) for word in self.arguments(group, request))]
        texts += self.texts(program, request.plan.tables).items()
        return (Section(cpus, numbers, texts) for cpus in group.instances)

    def observations(
        self, record: PointRecord, interpretation: Interpretation, deadline: float | None
    ) -> Iterator[Observation]:
        for index, run in enumerate(record["programs"][0]["runs"]):
            span = (run["start"], run["end"])
            yield Observation(
                record, index, index, *span, overlap_flag(record, index, *span), run.get("counts", ())
            )

    def readers(self, interpretation: Interpretation) -> Sequence[Reader]:
        return TIMES_OF_A_RUN
