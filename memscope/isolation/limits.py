"""A limit on bandwidth, as the keys of several mechanisms take it."""

from fractions import Fraction

from memscope.campaign.activity import parse_budget
from memscope.inputs.units import fold, parse_share
from memscope.inputs.values import above_zero

_share = above_zero(parse_share, 'For no traffic, use access = "idle".', "a limit of 0% lets nothing run")


def parse_limit(value: object) -> int | Fraction:
    """Bytes a second, or a share. That needs its percent sign, since a bare number could be either."""
    return _share(value) if fold(value).endswith("%") else parse_budget(value)


def parse_limit_or_none(value: object) -> int | Fraction | None:
    return None if fold(value) == "none" else parse_limit(value)
