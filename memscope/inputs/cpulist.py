"""Linux's CPU lists, such as `1-3,5`."""

import re
from collections.abc import Iterable

from memscope.errors import BadValueError

MOST_CPUS = 8192  # the kernel's own limit
_MOST_NAMED = 8 * MOST_CPUS  # with repeats
_PART = re.compile(r"\s*([0-9]{1,9})\s*(?:[-–]\s*([0-9]{1,9})\s*)?")


def parse_cpu_list(text: str) -> tuple[int, ...]:
    """The CPUs in the order written, each once."""
    cpus: list[int] = []
    for part in text.split(",") if text.strip() else ():
        match = _PART.fullmatch(part)
        if match is None:
            raise BadValueError(f'"{text}" is not a list of CPUs', 'Write it like "1-3,5".')
        first, last = int(match[1]), int(match[2] or match[1])
        if last < first:
            raise BadValueError(f'the CPUs "{part.strip()}" run backwards', f'Write "{last}-{first}".')
        if last >= MOST_CPUS:
            raise BadValueError(f"there is no CPU {last}", f"CPU numbers are below {MOST_CPUS}.")
        cpus += range(first, last + 1)
        if len(cpus) > _MOST_NAMED:
            raise BadValueError(f"the list names more than {_MOST_NAMED:,} CPUs", "Name each once.")
    return tuple(dict.fromkeys(cpus))


def format_cpu_list(cpus: Iterable[int]) -> str:
    """The CPUs in the order given, with runs joined."""
    runs: list[list[int]] = []
    for cpu in cpus:
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
