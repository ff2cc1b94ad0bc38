"""The keys of a device's activity."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from memscope.activities.access import AccessActivity
from memscope.activities.channel import DUTY
from memscope.campaign.activity import LOOP, POOL, SIZE, UNSET, Activity
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Sweep, single
from memscope.errors import BadValueError
from memscope.inputs.units import fold, parse_size
from memscope.inputs.validation import BadKeyError
from memscope.inputs.values import or_words

CUDA, DMA = "cuda:", "dma:"
GPU_POOLS = ("device", "pinned", "mapped", "managed")
TRANSFER_KEYS = ("access", "pool", "to", "size", "width", "stride")
_DEVICE = re.compile(r"cuda:(0|[1-9][0-9]?)|dma:[a-z0-9]{1,30}|[a-z][a-z0-9_.-]{0,30}")
_NOT_FOR_A_DEVICE = {
    "threads": "one CPU gives a device its work",
    "events": "a CPU's counters do not see what a device does",
    **dict.fromkeys(("budget", "write_budget", "weight"), "no budget can hold a device back"),
    **dict.fromkeys(("cache_ways", "throttle"), "resctrl limits what CPUs do, and no device"),
}


def _device(value: object) -> str:
    name = re.sub(r"\s*:\s*", ":", fold(value))
    if not _DEVICE.fullmatch(name) or name in ("cuda", "dma"):
        raise BadValueError(
            f'"{value}" is not a device',
            'Write "cuda:0", "dma:any", "dma:dma0chan0", or a name from the descriptor.',
        )
    return name


class DeviceActivity(Activity):
    """A device makes the traffic, and one CPU gives it its work."""

    device: Annotated[Sweep, Key(_device, examples=("cuda:0", "dma:any"))] = Field(
        description="cuda:N, dma:CHANNEL, dma:any, or a name from the descriptor."
    )
    access: Annotated[Sweep, LOOP] = Field(UNSET, description="What a GPU or a DMA channel does.")
    pool: Annotated[Sweep, POOL] = Field(
        single("ram"), description="For a GPU: device (the default), pinned, mapped or managed."
    )
    to: Annotated[Sweep, POOL] = Field(UNSET, description="Where a copy's second buffer lies.")
    size: Annotated[Sweep, SIZE] = Field(AccessActivity.model_fields["size"].default, description="Bytes.")
    width: Annotated[Sweep, Key(or_words(parse_size, "max"), doubles=True, unit="B", by_machine=True)] = (
        Field(single("max"), description="Bytes in one access of a GPU's thread: 4, 8 or 16.")
    )
    stride: Annotated[Sweep, Key(parse_size, doubles=True, unit="B")] = Field(
        UNSET, description="Bytes between the links of a GPU's chase; 128 by default."
    )
    duty: Annotated[Sweep, DUTY] = Field(UNSET, description="The share of the time for which a load works.")

    def sweeps(self) -> dict[str, Sweep]:
        sweeps = super().sweeps()
        if "access" not in self.model_fields_set:
            return {key: sweep for key, sweep in sweeps.items() if key not in TRANSFER_KEYS}
        on_gpus = all(str(name).startswith(CUDA) for name in self.device.items)
        return sweeps | (
            {"pool": single("device")} if on_gpus and "pool" not in self.model_fields_set else {}
        )

    @model_validator(mode="before")
    @classmethod
    def _refuse_keys_of_cpus(cls, data: object) -> object:
        for key in data if isinstance(data, dict) else ():
            if fold(key) in _NOT_FOR_A_DEVICE:
                raise BadKeyError(_NOT_FOR_A_DEVICE[fold(key)], "Remove the key.", key)
            if fold(key) in AccessActivity.model_fields.keys() - cls.model_fields.keys():
                raise BadKeyError(f'only a loop on a CPU has "{key}"', "Remove the key.", key)
        return data

    @model_validator(mode="after")
    def _access_where_it_is_ours(self) -> Self:
        given = [key for key in TRANSFER_KEYS if key in self.model_fields_set]
        for name in map(str, self.device.items):
            if ":" in name and "access" not in given:
                raise BadKeyError(f'it does not say what "{name}" does', 'Add access = "memcpy".', "device")
            if ":" not in name and name != "same" and given:
                raise BadKeyError(f'the descriptor says what "{name}" does', "Remove the key.", given[0])
        return self
