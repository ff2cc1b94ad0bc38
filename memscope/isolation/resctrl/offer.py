"""What a machine's resctrl can set, and the value that a key comes to there."""

from fractions import Fraction

from memscope.errors import BadValueError, LackingError
from memscope.inputs.units import format_percentage, parse_share
from memscope.isolation.resctrl.keys import OTHER, mask_of, ways_in
from memscope.machine.model import Machine, Resctrl, Throttle, Ways


def resctrl_of(machine: Machine) -> Resctrl:
    if machine.resctrl is None:
        raise LackingError(
            "only the machine itself can tell what its resctrl offers",
            "Give its address with --ssh, or run the campaign.",
        )
    if machine.resctrl.lack:
        raise LackingError(*machine.resctrl.lack)
    return machine.resctrl


def ways_of(machine: Machine) -> Ways:
    if (ways := resctrl_of(machine).ways) is None:
        raise LackingError("this machine's resctrl divides no cache", "Remove the key.")
    return ways


def throttle_of(machine: Machine) -> Throttle:
    throttle, instead = resctrl_of(machine).throttle, "Use `budget` instead."
    if throttle is None:
        raise LackingError("this machine's resctrl limits no bandwidth", instead)
    if throttle.by_feedback:
        raise LackingError(
            "resctrl is mounted with mba_MBps, whose limits take seconds to settle, and a visit is shorter",
            "Mount it without that option.",
        )
    if throttle.least > throttle.most:
        raise LackingError("this machine's resctrl takes no value as a limit on bandwidth", instead)
    return throttle


def way_counts(machine: Machine) -> range:
    """The counts that `cache_ways` takes, up to the whole cache. Empty where it cannot be used."""
    try:
        ways = ways_of(machine)
    except LackingError:
        return range(0)
    return range(ways.fewest, ways.count + 1)


def throttle_steps(machine: Machine) -> list[str]:
    """The values of `throttle` that limit anything, the tightest first. Empty where it cannot be used."""
    try:
        throttle = throttle_of(machine)
    except LackingError:
        return []
    return [spelt(throttle, value) for value in range(throttle.least, throttle.most, throttle.step)]


def spelt(throttle: Throttle, value: int) -> str:
    """A value of the schemata, as a campaign writes it."""
    return f"{value * throttle.rate_of_one // 10**6} MB/s" if throttle.rate_of_one else f"{value}%"


def limit_for(throttle: Throttle, asked: int | Fraction) -> int:
    """The value for the schemata, where 50 is 50% on one machine, and 6.25 GB/s on another."""
    is_share = isinstance(asked, Fraction)
    if is_share and throttle.rate_of_one:
        raise LackingError("this machine's limit is a rate, and no percentage", 'Write it like "2 GB/s".')
    if not is_share and not throttle.rate_of_one:
        raise LackingError(
            "this machine's limit is a percentage, and no rate",
            'Write it like "20%". For a rate, use `budget`.',
        )
    value = Fraction(asked, throttle.rate_of_one) if throttle.rate_of_one else Fraction(asked * 100)
    steps = [*range(throttle.least, throttle.most, throttle.step), throttle.most]
    if value in steps:
        return int(value)
    nearest = [*[step for step in steps if step < value][-1:], *[step for step in steps if step > value][:1]]
    text = format_percentage(asked) if isinstance(asked, Fraction) else f"{asked / 1e6:.10g} MB/s"
    raise LackingError(
        f"this machine's limit goes from {spelt(throttle, steps[0])} to {spelt(throttle, steps[-1])}"
        f" in steps of {spelt(throttle, throttle.step)}, and {text} is none of them",
        f"Use {' or '.join(spelt(throttle, step) for step in nearest)}.",
    )


def mask_for(ways: Ways, asked: int | str, observed: int | None) -> int:
    """`observed` is the mask of the observed activity, 0 if it has none, and None for that activity itself.

    Counts start from opposite ends, so they overlap only if they must. Devices write into the highest ways.
    """
    if asked == OTHER:
        return _checked(ways, _all_but(ways, observed))
    if isinstance(asked, str) and not asked.endswith("%"):
        return _checked(ways, mask_of(asked))
    count = asked if isinstance(asked, int) else int(parse_share(asked) * ways.count)
    if not ways.fewest <= count <= ways.count:
        raise LackingError(
            f"that is {count} of the {ways.count} ways of this machine's L{ways.level}",
            f"Use from {ways.fewest} to {ways.count}.",
        )
    return (1 << count) - 1 << (0 if observed is None else ways.count - count)


def _all_but(ways: Ways, observed: int | None) -> int:
    if not observed:
        raise BadValueError(
            '"other" stands for the ways that the observed activity lacks, and that has them all',
            "Give the observed activity a count, a share or a list of ways.",
        )
    rest = (1 << ways.count) - 1 & ~observed
    if not rest:
        raise LackingError(f"the observed activity leaves none of the {ways.count} ways", "Give it fewer.")
    return rest


def _checked(ways: Ways, mask: int) -> int:
    """As the kernel would. Its least number of ways is about the lowest run of them."""
    if mask >> ways.count:
        raise LackingError(
            f"this machine's L{ways.level} has no way {mask.bit_length() - 1}",
            f"Use ways within 0-{ways.count - 1}.",
        )
    runs = [run for run in f"{mask:b}".split("0") if run]
    if len(runs) > 1 and not ways.sparse:
        raise LackingError(
            f"the ways {ways_in(mask)} have a gap, which this machine does not allow", "Use adjacent ways."
        )
    if len(runs[-1]) < ways.fewest:
        raise LackingError(f"this machine needs {ways.fewest} adjacent ways at least", "Use more.")
    return mask
