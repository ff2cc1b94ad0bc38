"""Verdicts as JUnit XML, which CI systems show as test results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from memscope.errors import RunError, UnclearError
from memscope.report.labels import one_line
from memscope.results.ownership import replacing

Result = Literal["pass", "fail", "unclear", "skipped"]
# JUnit has no word for "unclear". As an error it stands apart from a failure, and is never taken for a pass.
_ELEMENTS = {"fail": "failure", "unclear": "error", "skipped": "skipped"}


@dataclass(frozen=True)
class Case:
    suite: str
    name: str
    result: Result
    lines: Sequence[str] = ()
    """What there is to say of it. The first is its message."""


def overall(cases: Sequence[Case]) -> Result:
    """The worst of their results. A case that is skipped counts only if all are."""
    results = {case.result for case in cases}
    order: tuple[Result, ...] = ("fail", "unclear", "pass")
    return next((result for result in order if result in results), "skipped")


def exit_status(cases: Sequence[Case]) -> int:
    return {"fail": RunError.exit_status, "unclear": UnclearError.exit_status}.get(overall(cases), 0)


def write_junit(path: Path, cases: Sequence[Case]) -> None:
    root = ElementTree.Element("testsuites", name="memscope", attrib=_counts(cases))
    for name in dict.fromkeys(case.suite for case in cases):
        own = [case for case in cases if case.suite == name]
        suite = ElementTree.SubElement(root, "testsuite", name=one_line(name), attrib=_counts(own))
        seen: Counter[str] = Counter()
        for case in own:
            # CI systems keep only one of several cases with the same name.
            seen[case.name] += 1
            suite.append(_element(case, f" ({seen[case.name]})" if seen[case.name] > 1 else ""))
    ElementTree.indent(root)
    with replacing(path) as partial:
        partial.write_bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _counts(cases: Sequence[Case]) -> dict[str, str]:
    results = Counter(case.result for case in cases)
    counts = {"failures": results["fail"], "errors": results["unclear"], "skipped": results["skipped"]}
    return {name: str(count) for name, count in {"tests": len(cases), **counts}.items()}


def _element(case: Case, suffix: str) -> ElementTree.Element:
    """XML cannot hold most control characters, even escaped."""
    element = ElementTree.Element(
        "testcase", classname=one_line(case.suite), name=one_line(case.name) + suffix
    )
    lines = [one_line(line) for line in case.lines]
    if case.result == "pass":
        inner = ElementTree.SubElement(element, "system-out")
    else:
        inner = ElementTree.SubElement(element, _ELEMENTS[case.result], message=next(iter(lines), ""))
    inner.text = "\n".join(lines)
    return element
