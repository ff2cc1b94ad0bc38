"""A catch as `--json` and `--junit` give it."""

from memscope.decisions.explain.data import ratio_json
from memscope.decisions.limit import reaches
from memscope.decisions.readings import misses_by_case
from memscope.decisions.worst_case.catch import ALONE, Catch, opening
from memscope.report.junit import Case, Result


def catch_json(catch: Catch) -> dict[str, object]:
    stressors = {
        case: {"stressor": str(each), **ratio_json(catch.against(case, ALONE), emulated=catch.emulated)}
        for case, each in catch.stressors.items()
    }
    return {
        **stressors[catch.worst],
        "stressors": stressors,
        "tried": catch.tried,
        "emulated": catch.emulated,
        "conclusion": " ".join(opening(catch)),
        "warnings": catch.warnings,
    }


def catch_case(catch: Catch, limit: float, suite: str) -> Case:
    name = f"no stressor slows it by {limit:.2f}×"
    return Case(suite, name, _result(catch, limit), [" ".join(opening(catch)), *catch.warnings])


def _result(catch: Catch, limit: float) -> Result:
    """A pass needs a search that saw all that it tried, in the published state, and no more late jobs."""
    if catch.emulated:
        return "unclear"
    slowdowns = [catch.against(case, ALONE) for case in catch.stressors]
    if any(reaches(each, limit) for each in slowdowns):
        return "fail"
    late = {case: misses.late.mean() for case, misses in misses_by_case(catch.dataset).items()}
    in_doubt = (
        catch.heading or catch.failed_trials or any(each > late.get(ALONE, 0) for each in late.values())
    )
    return "pass" if all(each.high < limit for each in slowdowns) and not in_doubt else "unclear"
