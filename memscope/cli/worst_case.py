"""`memscope worst-case`: the stress that slows a victim most."""

from pathlib import Path
from time import monotonic
from typing import Annotated

from cyclopts import Parameter

from memscope.cli.options import Pools, Results
from memscope.cli.subject import File, SubjectOptions, Time, read_subject, seconds_of
from memscope.cli.text import columns, printable
from memscope.errors import InputError

# Of a command, at the least: the paper's letters, a batch, the play-off and the last measurement.
_LEAST_RUNS = 100


def worst_case(
    file: File = "",
    /,
    *,
    time: Time = "2 min",
    pool: Pools = None,
    cpus: Annotated[
        str | None, Parameter(help="The CPUs that may stress; by default all that are free.")
    ] = None,
    given: SubjectOptions = SubjectOptions(),  # noqa: B008 (it is frozen)
    results: Results = Path("results"),
) -> None:
    """Search for the stressor that slows a victim most, confirm it, and write it as a campaign.

    As in: memscope worst-case -- ./program input.txt
    """
    began, seconds = monotonic(), seconds_of(time)
    subject = read_subject("worst-case", file, given)

    from memscope.activities.wakeup import WakeupActivity
    from memscope.decisions.characterize.survey import distinct_pools
    from memscope.decisions.pilot import run_pilot
    from memscope.decisions.worst_case.catch import ALONE, conclusion
    from memscope.decisions.worst_case.hunt import Hunt
    from memscope.decisions.worst_case.stressors import Stressors
    from memscope.decisions.worst_case.victim import find_victim

    (case,) = subject.experiment.cases
    if isinstance(case.settings.observed, WakeupActivity):
        where = case.document.locate(case.path("observed", "wakeup"), key=True)
        raise InputError("a victim is a loop, a command or a task", "Observe one of those.", where)
    out = subject.campaign_to_leave("worst")
    with subject.chain(results / "worst-case", out) as chain:
        if subject.observed is None:
            victim = find_victim(chain, subject.experiment)
        else:
            victim = run_pilot(chain, subject, seconds, _LEAST_RUNS).victim
        stressors = Stressors(chain, victim, distinct_pools(chain, pool or []), cpus)
        catch = Hunt(chain, victim, stressors, began, seconds).run(out)
        emulated = chain.machine.emulated
    print("", *filter(None, [printable(catch.heading)]), sep="\n")
    print(f"Of {catch.tried:,} stressors, measured again on fresh samples:")
    rows = [(case, str(catch.against(case, ALONE)), str(each)) for case, each in catch.stressors.items()]
    print(*columns([("", "slowdown (95% interval)", "stressor"), *rows], "  "), sep="\n")
    print(*map(printable, [*(() if emulated else conclusion(catch)), *catch.warnings]), sep="\n")
    print(f"Campaign: {out}\nReport: {catch.report}")
