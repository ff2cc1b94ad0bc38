"""The lines that ask the agent for visits. templates/agent/request.h has their grammar."""

from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

from memscope.activities.users_program import UsersProgram
from memscope.c_constants import c_member
from memscope.campaign.experiment import OBSERVED, PARTNER
from memscope.isolation.mechanism import mechanisms
from memscope.planner.plan import Group, GuestBoot, Plan, Timing
from memscope.planner.visits import Request, Section, Visit

_ROLES = {OBSERVED: c_member("MS_OBSERVED"), PARTNER: c_member("MS_PARTNER")}
_LOAD = c_member("MS_LOAD")
_SENSOR_READINGS = 24


def request(
    plan: Plan,
    visit: Visit,
    *,
    fresh: bool,
    hold: Timing | None = None,
    environment: Mapping[str, str] | None = None,
) -> str:
    """With `fresh` the agent keeps no earlier buffer. A `hold` is a visit for the sensors.

    With memscope's own `environment` the line may hold secrets, and must go to the agent alone.
    """
    point = plan.points[visit.point]
    asked, groups = Request(plan, visit, hold or point.timing), plan.running(point)
    numbers = {
        **asked.windows,
        "duration": asked.timing.duration,
        "passes": asked.timing.passes,
        "seed": asked.seed,
        "fresh": int(fresh or any(group.kind.needs_free_pools(group, plan.tables) for group in groups)),
    }
    if hold:
        numbers["sense"] = hold.sense // _SENSOR_READINGS
    words = ["visit", *_words(numbers)]
    for group in groups:
        variables = group.program.env.texts(environment) if isinstance(group.program, UsersProgram) else []
        for section in group.kind.sections(group, asked):
            words += _section(asked, group, section._replace(texts=[*section.texts, *variables]))
    for isolation in point.isolations:
        words += mechanisms()[isolation.mechanism].request_words(isolation)
    return " ".join(words)


def requests(plan: Plan, ordered: Iterable[Visit]) -> Iterator[str]:
    """A whole schedule, as the agent reads it from a file."""
    last = None
    for visit in ordered:
        yield request(plan, visit, fresh=visit.round != last)
        last = visit.round


def _words(numbers: Mapping[str, int], texts: Iterable[tuple[str, str]] = ()) -> list[str]:
    return [
        *(f"{name}={number}" for name, number in numbers.items()),
        *(f"{name}={quote(text, safe='/:,', errors='surrogateescape')}" for name, text in texts),
    ]


def _program(cpus: Iterable[int], numbers: Mapping[str, int], section: Section) -> list[str]:
    return ["program", f"cpus={','.join(map(str, cpus))}", *_words(numbers, section.texts)]


def _section(asked: Request, group: Group, section: Section) -> list[str]:
    own = {"role": _ROLES.get(group.role, _LOAD), **section.numbers}
    isolated = dict(own)
    for mechanism in mechanisms().values():
        isolated |= mechanism.section_words(asked, group, section.cpus)
    if group.program is None:
        return ["part", *_words({"cpu": section.cpus[0], **isolated})]
    words = _program(section.cpus, isolated, section)
    if group.program.guest:
        words += _guest(group.program.guest, _program(range(len(section.cpus)), own, section))
    return words


def _guest(guest: GuestBoot, program: list[str]) -> list[str]:
    """The agent inside gets a request of its own. An empty part gives it something to observe."""
    boot = {
        "request": " ".join(["visit samples=1 part", *program]),
        "kernel": guest.kernel,
        "initramfs": guest.initramfs,
        "append": guest.append,
        "memory": str(guest.memory),
    }
    return _words({}, ((f"guest_{name}", text) for name, text in boot.items()))
