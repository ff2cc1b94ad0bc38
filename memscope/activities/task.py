"""A program with RT-Bench's three functions, which the harness releases periodically."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from math import gcd
from typing import Annotated, NoReturn, Self, cast

from pydantic import Field, PrivateAttr, model_validator

from memscope.activities.extracts import ExtractingActivity, extract_readers
from memscope.activities.placement import UNPLACED, is_placed, placed_task_sources
from memscope.activities.program import overlap_flag
from memscope.activities.task_build import check_prebuilt, task_sources
from memscope.activities.users_program import (
    CPUS_WANTED,
    UsersProgram,
    UsersProgramKind,
    linked_sources,
    shared_fields,
)
from memscope.build.sources import Sources
from memscope.build.tables import Tables
from memscope.campaign.activity import SWITCH, UNSET, Activity
from memscope.campaign.experiment import FITTED, OBSERVED, Case
from memscope.campaign.files import UserFile, split_words
from memscope.campaign.keys import InFolder, Key
from memscope.campaign.sweep import Sweep, Tie
from memscope.campaign.tasks import TaskSource, find_task
from memscope.errors import BadValueError, LackingError
from memscope.inputs.units import format_size, format_time, parse_share, parse_size
from memscope.inputs.validation import BadKeyError
from memscope.inputs.values import above_zero, one_of, or_words, time_between, whole_number
from memscope.planner import ties
from memscope.planner.draft import Asked, Draft
from memscope.planner.plan import Group, Interpretation, Program, Work
from memscope.planner.variants import blaming
from memscope.planner.visits import Request
from memscope.results import job_causes, variables
from memscope.results.preemption import preempted_jobs
from memscope.results.records import PointRecord
from memscope.results.schema import raised
from memscope.results.task_extras import extras_in
from memscope.results.variables import Observation, PlannedPoint, Reader, Value, Variable

SEARCH = "search"
_MOST_WORDS = 200
_SHORTEST_PROFILE_STEP = 10_000


def _words(value: object) -> str:
    if len(split_words(value)) > _MOST_WORDS:
        raise BadValueError(f"this has more than {_MOST_WORDS} words", "Put them in a file.")
    return str(value).strip()


_utilization = above_zero(parse_share, 'Start at "5%".')
_limit = above_zero(parse_size, "For no limit, remove the key.")
PRIORITY = Key(whole_number(1, 99), step=1)
TRACE_INTERRUPTS = "Records the interrupts in each job, and makes each a little longer. It takes root."
_TIME = Key(time_between("1 us"), doubles=True, unit="ns", examples=("10 ms",))
_PERIOD = replace(_TIME, parse=or_words(time_between("1 us"), FITTED))


class TaskActivity(ExtractingActivity):
    """C or C++ with RT-Bench's three functions, released periodically. A sample is one job."""

    task: Annotated[Sweep, Key(InFolder(find_task), examples=("disparity", "mine.c"))] = Field(
        description="An example; a task of the suite; C or C++ files, folders and patterns; or a program."
    )
    args: Annotated[Sweep, Key(_words)] = Field(UNSET, description="Its arguments, as one text.")
    cflags: Annotated[Sweep, Key(_words)] = Field(UNSET, description="Further flags for the compiler.")
    period: Annotated[Sweep, _PERIOD] = Field(
        UNSET, description='Without one, jobs run back to back. "auto" fits it to the warm-up job.'
    )
    deadline: Annotated[Sweep, _TIME] = Field(UNSET, description="After each release; the period by default.")
    utilization: Annotated[Sweep, Key(_utilization, step=parse_share("5%"), is_share=True)] = Field(
        UNSET, description="Sets the deadline to the longest response seen alone, divided by this share."
    )
    policy: Annotated[Sweep, Key(one_of("policy", "other", "fifo", "rr", "deadline"))] = Field(
        UNSET, description="other, fifo, rr or deadline; fifo if there is a priority."
    )
    priority: Annotated[Sweep, PRIORITY] = Field(UNSET, description="For fifo and rr: 1 to 99.")
    runtime: Annotated[Sweep, _TIME] = Field(
        UNSET, description="For the policy deadline: time in each period."
    )
    memory_limit: Annotated[Sweep, Key(or_words(_limit, SEARCH), doubles=True, unit="B")] = Field(
        UNSET, description='The most that its heap may hold; "search" finds the least that will do.'
    )
    profile: Annotated[Sweep, Key(time_between("10 us"), doubles=True, unit="ns")] = Field(
        UNSET, description="Moments within a job; the counters at each cover the time since the one before."
    )
    trace_interrupts: Annotated[Sweep, SWITCH] = Field(UNSET, description=TRACE_INTERRUPTS)

    _inputs: dict[tuple[str, str | None], tuple[UserFile, ...]] = PrivateAttr(default_factory=dict)
    """Of each task of a suite, by its name and its args."""

    @property
    def pushed(self) -> tuple[UserFile, ...]:
        return *self.files, *(file for files in self._inputs.values() for file in files)

    def inputs_of_others(self, task: str, args: str | None) -> set[str]:
        """The names of those pushed files that this task does not read."""
        own = (*self.files, *self._inputs[task, args])
        return {file.name for file in self.pushed} - {file.name for file in own}

    @model_validator(mode="after")
    def _find_inputs(self) -> Self:
        for source, args in product(self.task.items, self.args.items):
            if isinstance(source, TaskSource) and source.suite and args is not Tie.SAME:
                text = None if args is None else str(args)
                try:
                    self._inputs[source.name, text] = source.suite.inputs_of(source.name, text)
                except BadValueError as fault:
                    raise BadValueError(fault.cause, fault.remedy, "args") from None
        return self

    @model_validator(mode="after")
    def _one_deadline(self) -> Self:
        if {"deadline", "utilization"} <= self.model_fields_set:
            raise BadKeyError("utilization sets the deadline too", "Keep one.", "utilization")
        if "profile" in self.model_fields_set and not self.events:
            raise BadKeyError("a profile samples counters, and there are no events", "Add events.", "profile")
        return self


@dataclass(frozen=True, kw_only=True)
class Task(UsersProgram):
    source: TaskSource
    flags: tuple[str, ...]
    """For the compiler."""
    number: int
    """Of its build. Tasks with the same source and flags share one."""
    arguments: tuple[str, ...]
    fits_period: bool
    """The harness takes the period from the warm-up job."""
    scheduling: tuple[str, ...]
    limit: int
    search: bool
    profile: int
    """The time between two readings of the counters within a job."""
    traces_interrupts: bool


@dataclass(frozen=True, kw_only=True)
class _Job(Observation):
    causes: job_causes.Causes
    extras: dict[str, list[float | None]]


def _scheduling(given: ties.Values) -> tuple[str, ...]:
    """The harness's options."""
    policy = given.get("policy", "fifo" if "priority" in given else "other")
    if "runtime" in given and policy != "deadline":
        raise BadValueError('only the policy "deadline" has a runtime', "Remove the key.", "runtime")
    if "priority" in given and policy not in ("fifo", "rr"):
        raise BadValueError(f'the policy "{policy}" has no priority', 'Use "fifo" or "rr".', "priority")
    if policy != "deadline":
        priority = () if policy == "other" else ("--priority", str(given.get("priority", 1)))
        return "--policy", policy, *priority
    if given.get("period", FITTED) == FITTED or "runtime" not in given or "utilization" in given:
        raise BadValueError(
            'the policy "deadline" needs its times beforehand',
            "Give period and runtime, and no utilization.",
            "policy",
        )
    deadline = given.get("deadline", given["period"])
    if not given["runtime"] <= deadline <= given["period"]:
        raise BadValueError("the kernel needs runtime ≤ deadline ≤ period", "Put them in order.", "runtime")
    return "--policy", policy, "--runtime-ns", str(given["runtime"]), "--deadline-ns", str(deadline)


def _profile_step(moments: Sequence[int]) -> int:
    step = gcd(*moments)
    if 0 < step < _SHORTEST_PROFILE_STEP:
        raise BadValueError(
            f"to meet all these moments, a job would be stopped every {format_time(step)}",
            "Use multiples of one step, of 10 us or more.",
            "profile",
        )
    return step


def _check_limit(draft: Draft, asked: Asked, heap: int | None) -> None:
    limit = asked.given.get("memory_limit")
    if limit == SEARCH and asked.role != OBSERVED:
        raise BadValueError("only an observed task can be searched", "Give a size.", "memory_limit")
    pool = None if heap is None else draft.workloads.pools[heap]
    if pool and isinstance(limit, int) and limit > pool.size:
        raise LackingError(
            f'pool "{pool.name}" has only {format_size(pool.size)}', "Use a smaller limit.", "memory_limit"
        )


def _traces_interrupts(asked: Asked) -> bool:
    wanted = bool(asked.given.get("trace_interrupts"))
    if wanted and asked.role != OBSERVED:
        raise BadValueError(
            "only an observed task's jobs are recorded", "Remove the key.", "trace_interrupts"
        )
    return wanted


def refuse_a_fitted_period(key: str) -> NoReturn:
    """For a task that has a deadline. A longer period skips fewer releases, and each of those is a miss."""
    raise BadValueError(
        f'the period "{FITTED}" grows with the load, and would hide missed deadlines',
        "Give the period as a time, or remove it to run the jobs back to back.",
        key,
    )


def _fits_period(asked: Asked) -> bool:
    if asked.given.get("period") != FITTED:
        return False
    if asked.role != OBSERVED:
        raise BadValueError("only an observed task has a warm-up job to fit it to", "Give a time.", "period")
    if "deadline" in asked.given or "utilization" in asked.given:
        refuse_a_fitted_period("period")
    return True


def _command_line(asked: Asked, source: TaskSource) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The flags for its compiler, and its arguments."""
    flags, args, suite = split_words(asked.given.get("cflags", "")), asked.given.get("args"), source.suite
    if not suite:
        return tuple(flags), tuple(split_words(args or ""))
    own_flags, arguments = (suite.words(each, source.name, args) for each in (suite.cflags, suite.args))
    return (*own_flags, *flags), tuple(arguments)


def _own_files(
    asked: Asked, source: TaskSource, pushed: Sequence[tuple[str, str]]
) -> tuple[tuple[str, str], ...]:
    """A point of one task of a suite keeps its records when another's input changes."""
    if not source.suite:
        return tuple(pushed)
    activity = cast(TaskActivity, asked.activity)
    if Tie.SAME in (*activity.task.items, *activity.args.items):
        raise BadValueError('a task of a suite takes no "same"', "Write out its task and its args.", "task")
    others = activity.inputs_of_others(source.name, asked.given.get("args"))
    return tuple((name, content) for name, content in pushed if name not in others)


def _interpretation(asked: Asked, moments: Sequence[int]) -> Interpretation:
    given = asked.given
    utilization, moment = given.get("utilization"), given.get("profile")
    deadline = given.get("deadline", given.get("period"))
    return Interpretation(
        deadline=None if utilization or deadline == FITTED else deadline,
        extract=tuple(getattr(asked.activity, "extract", {}).items()),
        utilization=utilization,
        interval=(max((each for each in moments if each < moment), default=0), moment) if moment else None,
    )


def _within(interval: tuple[int, int], readings: Sequence[tuple[int, Sequence[int]]]) -> list[float]:
    """What was counted between two moments of a job; 0 once it has ended, so that intervals add up."""
    if not readings:
        return []
    readings = [(0, [0] * len(readings[0][1])), *readings]

    def counted_by(moment: int) -> Sequence[float]:
        # A reading comes some microseconds after its moment, so the two around that are joined.
        for (early, before), (late, after) in pairwise(readings):
            if early <= moment < late:
                share = (moment - early) / (late - early)
                return [one + share * (other - one) for one, other in zip(before, after, strict=True)]
        return readings[-1][1]

    return [last - first for first, last in zip(*map(counted_by, interval), strict=True)]


def if_it_ran(value: Callable[[Observation], Value]) -> Callable[[Observation], Value]:
    """A release that came while a job still ran was skipped, and has no times."""
    return lambda job: value(job) if job.program["jobs"]["end"][job.index] else None


def job_start(job: Observation) -> int:
    """An observation itself starts at the job's release."""
    return job.program["jobs"]["start"][job.index]


def _deadline_met(job: Observation) -> bool | None:
    if job.deadline is None:
        return None
    return bool(job.program["jobs"]["end"][job.index]) and job.end - job.start <= job.deadline


def _peak_heap(job: Observation) -> int | None:
    """The blocks that a placement takes are not counted."""
    return None if "unplaced" in job.program else job.program["jobs"]["peak_heap"]


def _measurements(job: Observation) -> str | None:
    """The task's own, as the text in which `extract` looks."""
    if not job.program["jobs"]["end"][job.index]:
        return None
    return "".join(f"{heading} = {values[job.index]}\n" for heading, values in cast(_Job, job).extras.items())


def _has_a_deadline(at: PlannedPoint) -> bool:
    return bool(at.interpretation.deadline or at.interpretation.utilization)


def cause_reader(variable: Variable) -> Reader:
    return variable.read(
        lambda job: cast(_Job, job).causes.get(variable.name),
        lambda at: variable not in job_causes.TRACED or cast(Task, at.program).traces_interrupts,
    )


_DEADLINE = Variable("job_deadline", "ns", "the time after its release by which a job is due")
_FITTED_PERIOD = Variable("fitted_period", "ns", "the period that was fitted to the round's warm-up job")
RELEASE = variables.TIME.read(lambda job: job.start)
_READERS = (
    RELEASE,
    variables.ELAPSED.read(if_it_ran(lambda job: job.end - job_start(job))),
    variables.RESPONSE.read(if_it_ran(lambda job: job.end - job.start)),
    variables.DEADLINE_MET.read(_deadline_met, _has_a_deadline),
    _DEADLINE.read(lambda job: job.deadline, _has_a_deadline),
    _FITTED_PERIOD.read(
        lambda job: job.program["jobs"].get("fitted_period"), lambda at: cast(Task, at.program).fits_period
    ),
    variables.PEAK_HEAP.read(_peak_heap),
    UNPLACED.read(lambda job: cast(dict[str, int], job.program).get("unplaced"), is_placed),
    variables.WORKING_SET.read(
        lambda job: job.program.get("working_set"), lambda at: cast(Task, at.program).search
    ),
    *(reader.variable.read(if_it_ran(reader.value)) for reader in CPUS_WANTED),
    *map(cause_reader, (*job_causes.COUNTS, *job_causes.TIMES)),
)


class TaskKind(UsersProgramKind[Task]):
    name = "task"
    settings: type[Activity] = TaskActivity
    has_jobs = True
    # Its worst jobs are its result, so they all count.
    spoiled_by = ()

    def resolve(self, draft: Draft, asked: Asked) -> Work:
        period = 0 if _fits_period(asked) else asked.given.get("period", 0)
        return self.task_of(draft, asked, asked.values["task"], period)

    def task_of(self, draft: Draft, asked: Asked, source: TaskSource, period: int) -> Work:
        fields, given = shared_fields(draft, asked), asked.given
        _check_limit(draft, asked, fields["heap"])
        fields["files"] = _own_files(asked, source, fields["files"])
        (flags, arguments), limit = _command_line(asked, source), given.get("memory_limit", 0)
        check_prebuilt(source, flags, draft.machine.arch)
        moments = [moment for moment in asked.all_values("profile") if isinstance(moment, int)]
        task = Task(
            kind=self.name,
            what=source.name,
            source=source,
            flags=flags,
            number=draft.number("tasks", (source, flags, bool(fields["placement"]))),
            arguments=arguments,
            period=period,
            fits_period=_fits_period(asked),
            scheduling=_scheduling(given),
            limit=0 if limit == SEARCH else limit,
            search=limit == SEARCH,
            profile=_profile_step(moments),
            traces_interrupts=_traces_interrupts(asked),
            **fields,
        )
        return Work(draft.workloads.idle, task, _interpretation(asked, moments))

    def check_point(self, draft: Draft, case: Case, groups: Sequence[Group]) -> None:
        for group in groups:
            if self.program_of(group).traces_interrupts and len(group.cpus) > 1:
                with blaming(case, group.role, "trace_interrupts"):
                    raise BadValueError(
                        "on several CPUs, it is not known which interrupts fell in a job",
                        "Give the task one CPU, or remove the key.",
                    )

    def title(self, program: Task) -> str:
        return " ".join((program.what, *program.arguments))

    def sources(self, programs: Sequence[Program]) -> Iterator[Sources]:
        yield from super().sources(programs)
        builds = {task.number: task for task in cast(Sequence[Task], programs)}
        yield linked_sources(*(f"task-{number}" for number in builds))
        yield from (task_sources(task.source, task.flags, number) for number, task in builds.items())
        yield from placed_task_sources([number for number, task in builds.items() if task.placement])

    def asked_for(self, program: Task, tables: Tables) -> tuple[object, ...]:
        return (
            (program.kind, program.what, program.arguments, program.flags),
            self.memory_asked_for(program, tables),
            (
                program.settle,
                program.period,
                program.scheduling,
                program.limit,
                program.search,
                program.profile,
            ),
            *(["trace_interrupts"] if program.traces_interrupts else []),
            *(["fits_period"] if program.fits_period else []),
        )

    def made_with(self, program: Task) -> tuple[object, ...]:
        files = [(name, hashlib.sha256(text).hexdigest()) for name, text in program.source.files]
        return *super().made_with(program), files

    def options(self, task: Task) -> list[str]:
        """For the harness, beyond the period, the policy and the events."""
        profile = ["--profile-ns", str(task.profile)] if task.profile else []
        return [*profile, "-b", *task.arguments] if task.arguments else profile

    def arguments(self, group: Group, request: Request) -> Sequence[str]:
        task = self.program_of(group)
        words = [f"../task-{task.number}", "--period-ns", str(task.period), *task.scheduling]
        for event in request.plan.tables.event_sets[group.event_set(0, request.visit.batch)]:
            words += ["--event", f"{event.type}:{event.config}"]
        if task.traces_interrupts:
            words.append("--trace-interrupts")
        if task.fits_period:
            words.append("--fit-period")
        return words + self.options(task)

    def numbers(self, program: Task) -> dict[str, int]:
        return {
            "limit": program.limit,
            "search": int(program.search),
            "fits_period": int(program.fits_period),
        }

    def observations(
        self, record: PointRecord, interpretation: Interpretation, deadline: float | None
    ) -> Iterator[Observation]:
        jobs = record["programs"][0]["jobs"]
        profiles = {
            each["job"]: list(zip(each["at"], each["counts"], strict=True)) for each in jobs["profile"]
        }
        causes, extras = job_causes.causes_in(record), extras_in(record)
        for job, preempted in enumerate(preempted_jobs(record)):
            counts: Sequence[float] = jobs["counts"][job] if jobs["end"][job] else ()
            if interpretation.interval and counts:
                counts = _within(interpretation.interval, profiles.get(job, []))
            span = (jobs["release"][job], jobs["end"][job] or jobs["release"][job])
            flags = overlap_flag(record, 0, *span) | raised(preempted=preempted)
            yield _Job(record, job, 0, *span, flags, counts, deadline, causes=causes[job], extras=extras)

    def readers(self, interpretation: Interpretation) -> Sequence[Reader]:
        return *_READERS, *extract_readers(interpretation, _measurements)


KIND = TaskKind()
