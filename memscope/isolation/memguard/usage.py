"""The variables that tell what each account used, and how long its budget held it back."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from memscope.results.records import AccountPart
from memscope.results.variables import Observation, Reader, Value, Variable

_OfAWindow = Callable[[AccountPart, int], float]


def _rate(counted: list[int], account: AccountPart, window: int) -> float:
    """MB/s, from bytes and ns."""
    return 1000 * counted[window] / account["span"][window]


def _write_rate(account: AccountPart, window: int) -> float:
    return account["write_rate"][window] / 1e6 if "write_rate" in account else 0


OF_AN_ACCOUNT: dict[Variable, _OfAWindow] = {
    Variable("budget_bandwidth", "MB/s", "the budget when the sample ended; NaN without one"): (
        lambda account, window: account["rate"][window] / 1e6 or math.nan
    ),
    Variable("used_bandwidth", "MB/s", "traffic that the regulator counted"): (
        lambda account, window: _rate(account["used"], account, window)
    ),
    Variable("reclaimed_bandwidth", "MB/s", "the part of that which others had lent"): (
        lambda account, window: _rate(account["reclaimed"], account, window)
    ),
    Variable("best_effort_bandwidth", "MB/s", "the part of that which was best effort"): (
        lambda account, window: _rate(account["best_effort"], account, window)
    ),
    Variable("regulated_time", "ns", "how long a budget held it back"): (
        lambda account, window: account["held"][window]
    ),
    Variable("regulated_share", "1", "the share of the time in which a budget held it back"): (
        lambda account, window: account["held"][window] / account["span"][window]
    ),
}
OF_WRITES: dict[Variable, _OfAWindow] = {
    Variable("write_budget_bandwidth", "MB/s", "the budget for writes; NaN without one"): (
        lambda account, window: _write_rate(account, window) or math.nan
    ),
    Variable("write_used_bandwidth", "MB/s", "writes that the regulator counted apart"): (
        lambda account, window: (
            _rate(account["written"], account, window) if "written" in account else math.nan
        )
    ),
}


def accounts_in(sample: Observation) -> list[AccountPart]:
    return sample.record["regulation"]["accounts"] if "regulation" in sample.record else []


def _of_each_cpu(value: _OfAWindow, sample: Observation) -> Value:
    """A CPU that several accounts share has the values of its own account."""
    accounts = accounts_in(sample)
    sharers = Counter(account["cpus"][0] for account in accounts)
    own = [account for account in accounts if sharers[account["cpus"][0]] == 1 or not account["follows"]]
    return {account["cpus"][0]: value(account, sample.window) for account in own}


def _of_a_role(role: str, variable: Variable, value: _OfAWindow, sample: Observation) -> Value:
    """The rates of its copies add up, and their times are averaged."""
    copies = [account for account in accounts_in(sample) if account["role"] == role and account["follows"]]
    values = [value(account, sample.window) for account in copies]
    if not values:
        return None
    return sum(values) if variable.units == "MB/s" else sum(each / len(values) for each in values)


def usage_readers(following: Iterable[str], *, of_writes: bool) -> list[Reader]:
    """Those along `cpu`, and the same for each of the roles whose budgets follow them."""
    variables = OF_AN_ACCOUNT | (OF_WRITES if of_writes else {})
    readers = [
        replace(variable, along=("cpu",)).read(partial(_of_each_cpu, value))
        for variable, value in variables.items()
    ]
    for role in following:
        for variable, value in variables.items():
            readers.append(variable.of_role(role).read(partial(_of_a_role, role, variable, value)))
    return readers
