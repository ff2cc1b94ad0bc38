"""Resolves "same" and "other" against the observed activity's values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from memscope.campaign.accesses import Access
from memscope.campaign.sweep import Tie
from memscope.errors import BadValueError
from memscope.planner.pools import Pools
from memscope.planner.variants import POOL_KEYS, Peer

Values = Mapping[str, Any]
"""One value for each key of an activity."""


@dataclass(frozen=True)
class AllBut:
    """What "other" comes to for a key that names a part of something: the rest."""

    observed: object
    """The observed activity's value, or None if it has none."""


def _order(values: Values) -> object:
    access = values["access"]
    return values["order"] or (access.default_order if isinstance(access, Access) else "sequential")


def untie(values: Values, tied: Sequence[str], observed: Values | None, pools: Pools) -> Values | None:
    """`observed` is None for that activity itself. None where a pool for "other" is no peer of its pool."""
    lead = observed or values
    home = str(lead.get("pool") or lead.get("heap") or "ram")
    resolved = {**values}
    for key in tied:
        value = values[key]
        if isinstance(value, Peer) and value not in pools.peers(home):
            return None
        if value is Tie.OTHER and key not in POOL_KEYS:
            resolved[key] = AllBut(lead.get(key))
        elif value is Tie.OTHER:
            (resolved[key],) = pools.peers(home)
        elif value is not Tie.SAME:
            continue
        elif observed and key in observed:
            resolved[key] = observed[key]
        elif key in POOL_KEYS:
            resolved[key] = home
        else:
            raise BadValueError(f"the observed activity has no {key} to be the same as", "Give a value.", key)
    if observed and values.get("order") is Tie.SAME and _order(resolved) != _order(observed):
        resolved["order"] = _order(observed)
    return resolved
