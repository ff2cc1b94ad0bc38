"""The keys that resctrl adds to an activity."""

import re
from typing import Annotated

from pydantic import Field

from memscope.campaign.activity import UNSET
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Sweep
from memscope.errors import BadValueError
from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import fold, format_percentage, parse_share
from memscope.inputs.validation import Table
from memscope.inputs.values import above_zero, whole_number
from memscope.isolation.limits import parse_limit_or_none

CACHE_WAYS, THROTTLE = "cache_ways", "throttle"
OTHER = "other"
_MOST_WAYS = 32
"""The kernel's masks have this many bits."""
_SPELLINGS = 'Write a count like 4, a share like "25%", the ways like "0-3" or "0xf", "other" or "none".'


def ways_in(mask: int) -> str:
    """A lone way is `3-3`, since `3` is a count."""
    ways = format_cpu_list(way for way in range(mask.bit_length()) if mask >> way & 1)
    return f"{ways}-{ways}" if ways.isdigit() else ways


def mask_of(ways: str) -> int:
    """0 unless it is a list such as `0-3,6`."""
    mask = 0
    for part in ways.split(","):
        ends = re.fullmatch(r" ?([0-9]{1,2})(?: ?[-–] ?([0-9]{1,2}))? ?", part)
        if not ends or int(ends[1]) > int(ends[2] or ends[1]):
            return 0
        mask |= (2 << int(ends[2] or ends[1])) - (1 << int(ends[1]))
    return mask


def _cache_ways(value: object) -> int | str | None:
    """A count is a number. A share and a list stay text, in their plain spelling."""
    text = fold(value)
    if text in ("none", OTHER):
        return OTHER if text == OTHER else None
    if text.isdigit():
        return whole_number(1, _MOST_WAYS)(text)
    if text.endswith("%") or (isinstance(value, float) and 0 < value < 1):
        return format_percentage(above_zero(parse_share)(value))
    mask = int(text, 16) if re.fullmatch(r"0x[0-9a-f]{1,8}", text) else mask_of(text)
    if not mask:
        raise BadValueError(f'"{value}" names no ways of a cache', _SPELLINGS)
    return ways_in(mask)


class ActivityKeys(Table):
    cache_ways: Annotated[
        Sweep, Key(_cache_ways, step=1, unset="none", examples=(4, "25%", "0-3", OTHER))
    ] = Field(UNSET, description="The ways of the last cache that it may fill, through resctrl.")
    throttle: Annotated[
        Sweep, Key(parse_limit_or_none, doubles=True, unit="MB/s", unset="none", examples=("20%", "2 GB/s"))
    ] = Field(UNSET, description="resctrl's limit on its bandwidth: a percentage, or on AMD a rate.")
