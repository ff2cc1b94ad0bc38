"""The events by which the regulator counts traffic, where the descriptor names none."""

from memscope.machine.cpuinfo import CpuInfo
from memscope.machine.model import Traffic

# L2_TRANS.L2_WB by model, as perf's tables have it: from Sandy Bridge to Rocket Lake, and later Xeons.
_INTEL_WRITE_BACKS = {
    **dict.fromkeys((0x2A, 0x2D, 0x3A, 0x3E, 0x3C, 0x3F, 0x45, 0x46, 0x3D, 0x47, 0x4F, 0x56), "0x40f0"),
    **dict.fromkeys((0x4E, 0x5E, 0x55, 0x8E, 0x9E, 0xA5, 0xA6), "0x40f0"),
    **dict.fromkeys((0x6A, 0x6C, 0x7D, 0x7E, 0x8C, 0x8D, 0xA7), "0x40f0"),
    **dict.fromkeys((0x8F, 0xCF, 0xAD, 0xAE), "0x4023"),
}
# Fills from near and far DRAM, by family: the L1's on Zen 3 and 4, and the L2's on Zen 5.
_AMD_FILLS = {0x19: "0x4844", 0x1A: "0x100004865"}


def default_traffic(info: CpuInfo) -> dict[str, Traffic]:
    """Only x86 has any. No event of an AMD core counts its writes to memory."""
    vendor = info.fields.get("vendor_id")
    family, model = (_number(info.fields.get(name, "")) for name in ("cpu family", "model"))
    events: dict[str, str | None] = {}
    if vendor == "GenuineIntel":
        events = {"reads": "cache-misses", "writes": _INTEL_WRITE_BACKS.get(model) if family == 6 else None}
    elif vendor == "AuthenticAMD":
        events = {"reads": _AMD_FILLS.get(family)}
    return {kind: Traffic(event=event, bytes=64, assumed=True) for kind, event in events.items() if event}


def _number(text: str) -> int:
    return int(text) if text.isascii() and text.isdigit() else 0
