"""The lines for the regulator's debugfs entries that set a point's budgets."""

from collections.abc import Iterator

from memscope.inputs.cpulist import format_cpu_list
from memscope.isolation.memguard.accounts import BY_PRIORITY, Budget, Regulation

_FOLDER = "/sys/kernel/debug/memguard"


def _rate(rate: int) -> str:
    return f"{rate / 1e6:.6f}".rstrip("0").rstrip(".") + " MB/s"


def _settings(regulation: Regulation) -> Iterator[str]:
    phase = regulation.phases[0]
    yield f"period {regulation.period / 1000:.12g} us"
    yield f"counts {regulation.counts}"
    if regulation.has_write_budgets:
        yield "write_budgets on"
    if phase.reclaim:
        yield "reclaim on"
    if phase.best_effort != "off":
        yield f"best_effort {phase.best_effort}"
    if phase.divided:
        fixed = sum(budget.rate for budget in phase.budgets if not budget.weight)
        yield f"guaranteed {_rate(phase.divided + fixed)}"


def _limits(budget: Budget) -> Iterator[str]:
    if budget.weight:
        yield f"weight {'priority' if budget.weight == BY_PRIORITY else budget.weight}"
    elif budget.rate:
        yield _rate(budget.rate)
    if budget.write_rate:
        yield f"writes {_rate(budget.write_rate)}"


def commands_for(regulation: Regulation) -> Iterator[str]:
    """Of a timeline, those of its first case."""
    cpus: dict[str, list[int]] = {}
    following: dict[tuple[str, str], None] = {}
    for account, budget in zip(regulation.accounts, regulation.phases[0].budgets, strict=True):
        for limit in _limits(budget):
            if account.follows:
                following[account.role, limit] = None
            else:
                cpus.setdefault(limit, []).extend(account.cpus)
    if cpus or following:
        yield from (f'echo "{setting}" > {_FOLDER}/settings' for setting in _settings(regulation))
    for limit, own in cpus.items():
        yield f'echo "cpu {format_cpu_list(sorted(own))} {limit}" > {_FOLDER}/limits'
    for role, limit in following:
        yield f'echo "pid $$ {limit}" > {_FOLDER}/limits  # in the shell that then starts {role}'
