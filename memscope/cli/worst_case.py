"""`memscope worst-case`: the stress that slows a victim most."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from memscope.cli.options import MACHINE, Pools, Results, seconds_of
from memscope.cli.subject import File, Slowdown, SubjectOptions, Time, factor_of, read_subject
from memscope.cli.text import columns, printable
from memscope.cli.verdicts import Json, Junit, answering
from memscope.errors import InputError

if TYPE_CHECKING:
    from memscope.decisions.subject import Subject
    from memscope.decisions.worst_case.catch import Catch

# Of a command, at the least: the paper's letters, a batch, the play-off and the last measurement.
_LEAST_RUNS = 100


def worst_case(
    file: File = "",
    /,
    *,
    time: Time = "2min",
    pool: Pools = None,
    cpus: Annotated[
        str | None,
        Parameter(
            help="The CPUs that may stress; by default all that are free.", metavar="LIST", group=MACHINE
        ),
    ] = None,
    slowdown: Slowdown = None,
    given: SubjectOptions = SubjectOptions(),  # noqa: B008 (it is frozen)
    results: Results = Path("results"),
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    began = monotonic()
    with answering("worst-case", as_json=as_json, junit=junit) as answer:
        seconds, limit = seconds_of(time), factor_of(slowdown)
        subject = read_subject("worst-case", file, given)

        from memscope.decisions.limit import USUAL_LIMIT
        from memscope.decisions.worst_case.data import catch_case, catch_json

        catch, out = _hunt(subject, pool or [], cpus, began, seconds, results / "worst-case")
        _show(catch)
        suite = f"worst-case {subject.campaign.name}"
        cases = [catch_case(catch, limit or USUAL_LIMIT, suite)] if limit or junit else []
        files = {"campaign": out, "report": catch.report}
        return answer.give(cases, lambda: {"platform": subject.platform.name, **catch_json(catch)}, files)


def _hunt(
    subject: "Subject", pools: list[str], cpus: str | None, began: float, seconds: float, results: Path
) -> tuple["Catch", Path]:
    """What it found, and the campaign that measures it again."""
    from memscope.activities.wakeup import WakeupActivity
    from memscope.decisions.characterize.survey import distinct_pools
    from memscope.decisions.pilot import run_pilot
    from memscope.decisions.victim import find_victim
    from memscope.decisions.worst_case.hunt import Hunt
    from memscope.decisions.worst_case.stressors import Stressors

    (case,) = subject.experiment.cases
    if isinstance(case.settings.observed, WakeupActivity):
        where = case.document.locate(case.path("observed", "wakeup"), key=True)
        raise InputError("a victim is a loop, a command or a task", "Observe one of those.", where)
    out = subject.campaign_to_leave("worst")
    with subject.chain(results, out) as chain:
        if subject.observed is None:
            victim = find_victim(chain, subject.experiment)
        else:
            victim = run_pilot(chain, subject, seconds, _LEAST_RUNS).victim
        stressors = Stressors(chain, victim, distinct_pools(chain, pools), cpus)
        return Hunt(chain, victim, stressors, began, seconds).run(out), out


def _show(catch: "Catch") -> None:
    from memscope.decisions.worst_case.catch import ALONE, conclusion

    print("", *filter(None, [printable(catch.heading)]), sep="\n")
    print(f"Of {catch.tried:,} stressors, measured again on fresh samples:")
    rows = [(case, str(catch.against(case, ALONE)), str(each)) for case, each in catch.stressors.items()]
    print(*columns([("", "slowdown (95% interval)", "stressor"), *rows], "  "), sep="\n")
    print(*map(printable, [*(() if catch.emulated else conclusion(catch)), *catch.warnings]), sep="\n")
