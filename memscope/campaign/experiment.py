"""An experiment, as one or more cases of fully merged settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Self

from pydantic import Field, PlainValidator, StrictBool, field_validator, model_validator

from memscope.activities.kind import kind_of
from memscope.c_constants import c_number
from memscope.campaign.activity import UNSET, Activity
from memscope.campaign.any_activity import AnyActivity
from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.keys import Key
from memscope.campaign.statistic import MISSES, WITH_A_DEADLINE, is_percentile, parse_judged_by
from memscope.campaign.suite import WITH_SUITE, has_a_suite
from memscope.campaign.sweep import Range, Sweep, Tie, single
from memscope.errors import BadValueError
from memscope.inputs.cpulist import MOST_CPUS
from memscope.inputs.document import Document, KeyPath
from memscope.inputs.units import fold, parse_time
from memscope.inputs.validation import BadKeyError, Table, fold_keys, validate, with_keys_of
from memscope.inputs.values import or_words, time_between, whole_number
from memscope.isolation.mechanism import Mechanism, mechanism_roles, mechanisms

OBSERVED, STRESS, PARTNER, IDLE = "observed", "stress", "partner", "idle"
TIMING_KEYS = ("duration", "passes", "samples", "rounds", "seed", "sense")
USUAL_SAMPLES, USUAL_ROUNDS = 15, 5
TIMES_OF_A_JOB = ("response", "elapsed")
"""The variables that a deadline bears on."""
FITTED = "auto"
"""The period that follows a task's own length. It is no deadline."""
_SET_A_DEADLINE = ("period", "deadline", "utilization")
_ROLE_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_MOST_LISTED = 1_000_000
_sense = time_between("200 ms", "10 min")


class Settings(Table):
    """An experiment's keys, after a case has been merged over them."""

    observed: AnyActivity = Field(description="The activity that is timed.")
    stress: AnyActivity | None = Field(None, description="The activity on each stressor CPU.")
    stressors: Annotated[
        Sweep, Key(or_words(whole_number(0, MOST_CPUS), "all"), step=1, by_machine=True, takes_all=True)
    ] = Field(
        single(Range(0, "all", step=1)),
        description="How many CPUs stress; by default 0 to all that are free.",
    )
    background: dict[str, AnyActivity] = Field({}, description="Further activities, by name.")
    duration: Annotated[Sweep, Key(time_between("1 us"), doubles=True, unit="ns", examples=("5 ms",))] = (
        Field(single(parse_time("5 ms")), description="A sample's length in time.")
    )
    passes: Annotated[Sweep, Key(whole_number(1, 10**9), step=1)] = Field(
        UNSET, description="A sample's length in whole passes over the buffer."
    )
    samples: Annotated[Sweep, Key(whole_number(1, c_number("MS_MAX_SAMPLES")), step=1)] = Field(
        single(USUAL_SAMPLES),
        description="Samples of each point; 15, 1,000 jobs with a deadline, or 10,000 wake-ups.",
    )
    rounds: Annotated[Sweep, Key(whole_number(1, 1000), step=1)] = Field(
        UNSET, description="Separate visits in which the samples are taken; 5 by default, or 20 for a tail."
    )
    seed: Annotated[Sweep, Key(whole_number(0, 2**63 - 1), step=1)] = Field(
        single(0), description="Fixes every random order."
    )
    sense: Annotated[Sweep, Key(_sense, doubles=True, unit="ns", examples=("1 s",))] = Field(
        UNSET,
        description="After each visit, holds its load this long to read power, temperature and clock.",
    )
    metric: str = Field("", description="The variable that it is judged by, such as an extracted figure.")
    stat: Annotated[str, PlainValidator(parse_judged_by, json_schema_input_type=str)] = Field(
        "", description="median, mean, min, max, a percentile, or misses. With a deadline p99, else median."
    )
    reuse: StrictBool | None = Field(
        None, description="true: all that its programs read is pushed, so its records may be reused."
    )
    cases: dict[str, dict[str, object]] = Field({}, description="Settings that change together, by name.")
    with_suite: dict[str, object] = Field({}, description="Settings that replace these if there is a suite.")

    @cached_property
    def roles(self) -> dict[str, Activity]:
        return {OBSERVED: self.observed, **({STRESS: self.stress} if self.stress else {}), **self.background}

    @cached_property
    def mechanisms(self) -> list[Mechanism]:
        """The isolation mechanisms that it uses."""
        return [mechanism for mechanism in mechanisms().values() if mechanism.is_called_for(self)]

    @property
    def percentile(self) -> str:
        """The one that it is to be judged by, whether chosen or by default; empty if none."""
        if self.stat not in ("", MISSES):
            return self.stat if is_percentile(self.stat) else ""
        sweeps = self.observed.sweeps()
        times = {time for key in _SET_A_DEADLINE for time in sweeps.get(key, UNSET).items}
        has_deadline = bool(times - {None, FITTED})
        return WITH_A_DEADLINE if has_deadline and self.metric in ("", DEADLINE_MET, *TIMES_OF_A_JOB) else ""

    @field_validator("metric")
    @classmethod
    def _folded(cls, name: str) -> str:
        return fold(name)

    @field_validator("background", mode="before")
    @classmethod
    def _role_names(cls, table: object) -> object:
        if not isinstance(table, Mapping):
            return table
        folded = fold_keys(table)
        for name, activity in folded.items():
            if not isinstance(activity, Mapping):
                raise BadKeyError(
                    "each background activity has a name", "Write background.NAME = { access = … }.", name
                )
            reserved = (OBSERVED, STRESS, PARTNER, IDLE, *mechanism_roles())
            if not _ROLE_NAME.fullmatch(name) or name in reserved:
                raise BadKeyError(
                    f'"{name}" cannot name a background activity',
                    f"Use letters, digits, - and _, and none of {', '.join(reserved)}.",
                    name,
                )
        return folded

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if {"duration", "passes"} <= self.model_fields_set:
            raise BadKeyError("a sample ends by duration or by passes, not both", "Keep one.", "passes")
        if self.stress is None and "stressors" in self.model_fields_set and set(self.stressors.items) != {0}:
            raise BadValueError(
                "there is no stress for stressors to run", "Add stress = { access = … }.", "stressors"
            )
        if self.metric == DEADLINE_MET and self.stat not in ("", MISSES):
            raise BadValueError(
                f"{DEADLINE_MET} is judged by the share of misses",
                f'Use "{MISSES}", or remove the key.',
                "stat",
            )
        plain = [(key, getattr(self, key)) for key in ("stressors", *TIMING_KEYS)]
        plain += [(each.role, sweep) for each in self.mechanisms for sweep in each.sweeps(self).values()]
        for key, sweep in plain:
            if Tie.SAME in sweep.items:
                raise BadValueError('only a key of an activity can be "same"', "Give a value.", key)
        return self


@cache
def settings_model() -> type[Settings]:
    """With the keys that the isolation mechanisms add."""
    return with_keys_of(Settings, (each.experiment_keys for each in mechanisms().values()))


@dataclass(frozen=True)
class Case:
    name: str | None
    """None for an experiment without cases."""
    experiment: str
    document: Document
    settings: Settings

    def path(self, *keys: str | int) -> KeyPath:
        return _path(self.document, self.experiment, self.name, keys)

    def role_path(self, role: str, *keys: str) -> KeyPath:
        return self.path(*(("background", role) if role in self.settings.background else (role,)), *keys)


@dataclass(frozen=True)
class Experiment:
    name: str
    cases: tuple[Case, ...]

    @property
    def metric(self) -> str:
        """Empty unless the campaign names one."""
        return self.cases[0].settings.metric

    @property
    def stat(self) -> str:
        return MISSES if self.metric == DEADLINE_MET else self.cases[0].settings.stat


def _path(document: Document, experiment: str, case: str | None, keys: KeyPath) -> KeyPath:
    """Where a key of the merged settings was written: in the case, in `with_suite`, or in the experiment."""
    base = ("experiment", experiment)
    layers: list[KeyPath] = [(*base, WITH_SUITE), base] if has_a_suite(document) else [base]
    if case is not None:
        layers.insert(0, (*base, "cases", case))
    if layers == [base]:
        return (*base, *keys)
    for length in range(len(keys), 0, -1):
        for prefix in layers:
            if document.has((*prefix, *keys[:length])):
                return (*prefix, *keys)
    return (*(base if case is None else layers[0]), *keys)


def _merge(base: object, case: object, depth: int) -> object:
    """Tables merge down to an activity's keys; a value, even a range, is replaced whole."""
    if not depth or not isinstance(base, Mapping) or not isinstance(case, Mapping):
        return case
    merged = fold_keys(base)
    for key, value in fold_keys(case).items():
        merged[key] = _merge(merged.get(key), value, depth - 1)
    return merged


def _merge_case(base: Mapping[str, object], case: object) -> dict[str, object]:
    if not isinstance(case, Mapping):
        raise BadValueError("a case is a table of settings", "Write cases.NAME = { observed = { … } }.")
    own = fold_keys(case)
    if "cases" in own:
        raise BadKeyError("a case cannot have cases", "List them side by side.", "cases")
    if WITH_SUITE in own:
        raise BadKeyError(f"only an experiment has {WITH_SUITE}", "Move it there.", WITH_SUITE)
    for key in sorted(own.keys() & {"metric", "stat"}):
        raise BadKeyError(f"all cases are judged by one {key}", "Give it to the experiment.", key)
    replaced = {"duration", "passes"} if own.keys() & {"duration", "passes"} else set()
    merged = {key: value for key, value in base.items() if key not in replaced}
    depths = {OBSERVED: 1, STRESS: 1, "background": 2} | dict.fromkeys(mechanism_roles(), 1)
    return merged | {key: _merge(base.get(key), value, depths.get(key, 0)) for key, value in own.items()}


def _listed_in(value: object) -> int:
    if isinstance(value, Mapping):
        return sum(map(_listed_in, value.values()))
    return len(value) if isinstance(value, list) else 0


def read_experiment(name: str, table: Mapping[str, object], document: Document) -> Experiment:
    with document.blame("experiment", name):
        base = fold_keys(table)
        cases = base.pop("cases", None)
        if cases is not None and not (isinstance(cases, Mapping) and cases):
            raise BadValueError("cases is a table of named cases", "Write cases.NAME = { … }.", "cases")
    if isinstance(changes := base.get(WITH_SUITE), Mapping) and has_a_suite(document):
        with document.blame("experiment", name, WITH_SUITE):
            base = _merge_case(base, changes)
    if not isinstance(cases, Mapping):
        return Experiment(name, (_case(name, None, base, document),))
    with document.blame("experiment", name, "cases"):
        check_names(cases)
    merged, values = {}, 0
    for case, own in cases.items():
        with document.blame("experiment", name, "cases", case):
            merged[case] = _merge_case(base, own)
            # Each case parses the experiment's lists anew, long before the planner could count its points.
            if (values := values + _listed_in(merged[case])) > _MOST_LISTED:
                raise BadValueError(
                    f"the cases up to this one list {values:,} values; the limit is {_MOST_LISTED:,}",
                    "Use fewer values, or split the campaign.",
                )
    return Experiment(name, tuple(_case(name, case, data, document) for case, data in merged.items()))


def check_names(table: Mapping[str, object]) -> None:
    """Names of experiments and cases are any text that a dataset can hold."""
    for name in fold_keys(table):
        if not name.strip() or "\0" in name or len(name) > 200:
            raise BadKeyError("this cannot be a name", "Use 1 to 200 characters, and no NUL.", name)


def _case(experiment: str, name: str | None, data: Mapping[str, object], document: Document) -> Case:
    settings = validate(
        settings_model(),
        data,
        document,
        place=lambda keys: _path(document, experiment, name, keys),
        context=document.path.parent,
    )
    case = Case(name, experiment, document, settings)
    # Among cases, these may be meant for another case's loop.
    if name is None and not kind_of(settings.observed).is_timed:
        for key in settings.model_fields_set & {"duration", "passes"}:
            fault = BadValueError(f"{key}: a program's sample is one run, job or wake-up", "Remove the key.")
            raise document.error(case.path(key), fault)
    for role, activity in settings.roles.items():
        try:
            _check_role(role, activity)
        except BadValueError as fault:
            where = case.role_path(role, fault.key or "")
            raise document.error(
                where, BadValueError(f"{role}.{fault.key}: {fault.cause}", fault.remedy)
            ) from None
    return case


def _check_role(role: str, activity: Activity) -> None:
    given = activity.model_fields_set
    if "on" in given and role in (OBSERVED, STRESS):
        raise BadValueError("only a background activity can be switched", "Remove the key.", "on")
    if "threads" in given and role == STRESS:
        raise BadValueError(
            "the experiment's stressors says how many CPUs stress", "Use stressors.", "threads"
        )
    if "partner" in given and role != OBSERVED:
        raise BadValueError("only the observed activity has a partner", "Remove the key.", "partner")
    for key, sweep in {**activity.sweeps(), "events": single(activity.events)}.items():
        for tie in (item for item in sweep.items if isinstance(item, Tie)):
            if role == OBSERVED and key != "to":
                raise BadValueError(
                    f'"{tie}" refers to the observed activity, which cannot refer to itself',
                    "Give a value.",
                    key,
                )
