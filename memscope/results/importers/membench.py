"""The original MEMSCOPE module's `/sys/kernel/debug/membench/results`, or several of them in one file."""

import re
from collections.abc import Sequence
from dataclasses import replace

from memscope.campaign.declared import RoleAndKey
from memscope.campaign.experiment import OBSERVED
from memscope.inputs.lines import Text
from memscope.inputs.sheet import numbers_or_text
from memscope.results.importers.extras import identifier
from memscope.results.importers.readings import Format, ImportedValue
from memscope.results.schema import Coordinate
from memscope.results.storage import storable

# The module's "NT" accesses clean and invalidate each line; they use no non-temporal instruction.
_ACCESSES = {
    "BW_READ": "read",
    "BW_WRITE": "write",
    "BW_RW": "modify",
    "BW_READ_NT": "read-flush",
    "BW_WRITE_NT": "write-flush",
    "BW_WRITE_NSTREAM": "write-stream",
    "LATENCY": "chase",
    "LATENCY_NT": "chase-flush",
}
_MAPPINGS = {"CACHE": "cached", "NCACHE": "uncached"}
_LINE = 64
_CORES = 4
"""The original assumes both. Where they do not hold, or a mapping is uncached, ours adds this line:"""
_OURS = re.compile(r"Measured by memscope; CPUs: ([1-9][0-9]{0,3}); Line: ([1-9][0-9]{0,3})")
_START = "=== Current Experiment ==="
_ROLES = {"OBSERVED:": "observed", "INTERFERENCE:": "stress"}
_SETTINGS = {
    "mapping": re.compile(r"Map Type: MAP_(N?CACHE)"),
    "access": re.compile(r"Access Type: ACC+ESS_(\w+)"),  # it spells one of them with three Cs
    "size": re.compile(r"Buffer Size: 0x([0-9a-fA-F]{1,15})"),
    "pool_id": re.compile(r"Pool ID: ([0-9]{1,9})"),
}
_COUNT = "[0-9a-f]{1,8}=[0-9]{1,20}"
_ROW = re.compile(
    r"Active Cores: (?P<cores>N); Start \(ns\): (?P<start>N); End \(ns\): (?P<end>N);"
    r" Diff \(ns\): (?P<diff>N); Bytes R: (?P<read>N); Bytes W: (?P<written>N);".replace("N", "[0-9]{1,20}")
    + rf"(?P<counters>(?: Perf\.(?:Obs|Interf\[[0-9]+\]): {_COUNT}(?:, {_COUNT})*;)*)"
)
# A changed module may print more: `Name: value` among a role's settings, or `Name: value;` in each row.
_OTHER_SETTING = re.compile(r"(?!Map Type|Access Type|Buffer Size|Pool ID)([A-Za-z][^:]{0,63}): (.+)")
_OTHER_FIELD = re.compile(
    r"(?<=;) (?!(?:Start|End|Diff) \(ns\):|Bytes [RW]:|Active Cores:|Perf\.)([A-Za-z][^:;]{0,63}): ([^:;]*);"
)
_AFTER_THE_SETTINGS = ("USAGE:", "==", "RESULTS:", "Active Cores:", "Measured by")


def _recognises(text: Text) -> bool:
    marks = ("== Displaying results information", _START, "Active Cores:")
    return any(_tidy(line).startswith(marks) for line in text.lines)


def _tidy(line: str) -> str:
    return " ".join(line.split())


def _read(text: Text) -> list[ImportedValue]:
    lines = [_tidy(line) for line in text.lines]
    starts = [index for index, line in enumerate(lines) if line == _START]
    if any(line.startswith("Active Cores:") for line in lines[: min(starts, default=len(lines))]):
        raise text.cut_off("the header that names the experiment is missing", 0)
    if not starts:
        raise text.cut_off("it has no results")
    ends = [*starts[1:], len(lines)]
    found = [r for block in zip(starts, ends, strict=True) for r in _experiment(text, lines, range(*block))]
    # As in a campaign that does not set it, a mapping that is always cached is no coordinate.
    uncached = {key for reading in found for key, value in reading.of_roles.items() if value == "uncached"}
    return [
        replace(each, of_roles={k: v for k, v in each.of_roles.items() if v != "cached" or k in uncached})
        for each in found
    ]


def _experiment(text: Text, lines: Sequence[str], block: range) -> list[ImportedValue]:
    last = max(index for index in block if lines[index])
    rows = []
    for index in block:
        if lines[index].startswith("No results available"):
            raise text.error(
                index, "the module had no results", "Write start to its cmd file, then read them."
            )
        if row := _ROW.fullmatch(_OTHER_FIELD.sub("", lines[index])):
            rows.append((index, row))
        elif lines[index].startswith("Active") and index == last:
            raise text.cut_off("its last row stops short", index)
        elif lines[index].startswith("Active"):
            raise text.error(index, "this row of results is damaged")
    if not rows:
        raise text.cut_off("it has no results", last)
    groups = rows[0][1]["counters"].count(";")
    if any(row["counters"].count(";") != groups for _, row in rows):
        raise text.cut_off("a row has the counters of fewer cores than the others", rows[-1][0])
    ours = next(filter(None, (_OURS.fullmatch(lines[index]) for index in block)), None)
    cores, line = (int(ours[1]), int(ours[2])) if ours else (max(groups, _CORES), _LINE)
    if (found := [int(row["cores"]) for _, row in rows]) != list(range(cores)):
        listed = ", ".join(map(str, found[:9]))
        raise text.cut_off(f"it has rows for {listed} active cores, and needs 0 to {cores - 1}", rows[-1][0])
    keys = _settings(text, lines, block, ours=bool(ours)) | _other_settings(lines, block)
    others = _other_fields(text, lines, [index for index, _ in rows])
    return [
        replace(_reading(text, index, row, keys, line), extras=extras)
        for (index, row), extras in zip(rows, others, strict=True)
    ]


def _other_fields(text: Text, lines: Sequence[str], rows: Sequence[int]) -> list[dict[str, float | str]]:
    fields = [_OTHER_FIELD.findall(lines[index]) for index in rows]
    names = list(dict(fields[0]))
    for index, found in zip(rows, fields, strict=True):
        if [name for name, _ in found] != names:
            raise text.error(index, "this row repeats a field, or does not have those of the first row")
    values = [dict(found) for found in fields]
    columns = {name: numbers_or_text([row[name] for row in values], ".") for name in names}
    return [{name: column[number] for name, column in columns.items()} for number in range(len(rows))]


def _other_settings(lines: Sequence[str], block: range) -> dict[RoleAndKey, Coordinate]:
    """As coordinates, since experiments that differ in one are no repeats of each other."""
    keys: dict[RoleAndKey, Coordinate] = {}
    role = ""
    for index in block:
        role = "" if lines[index].startswith(_AFTER_THE_SETTINGS) else _ROLES.get(lines[index], role)
        if role and (setting := _OTHER_SETTING.fullmatch(lines[index])):
            value = storable(setting[2])
            whole = re.fullmatch(r"-?[0-9]{1,18}", value)
            # The suffix keeps it apart from the declared keys, whose unit it may not have.
            keys[RoleAndKey(role, f"{identifier(setting[1])}_setting")] = int(value) if whole else value
    return keys


def _settings(text: Text, lines: Sequence[str], block: range, *, ours: bool) -> dict[RoleAndKey, Coordinate]:
    keys: dict[RoleAndKey, Coordinate] = {}
    role = ""
    for index in block:
        role = _ROLES.get(lines[index], role)
        for key, pattern in _SETTINGS.items():
            if not (match := pattern.fullmatch(lines[index])):
                continue
            if key == "access" and match[1] not in _ACCESSES:
                raise text.error(
                    index, f"memscope has no access like {match[1]}", "Leave this experiment out."
                )
            if match[1] == "NCACHE" and not ours:
                raise text.error(
                    index, "the module's MAP_NCACHE is not a true uncached mapping", "Measure it anew."
                )
            words = _ACCESSES if key == "access" else _MAPPINGS
            value = words[match[1]] if match[1] in words else int(match[1], 16 if key == "size" else 10)
            keys |= {RoleAndKey(role, key): value, RoleAndKey(role, "width"): "line"}
    for heading, role in _ROLES.items():
        for key in _SETTINGS:
            if RoleAndKey(role, key) not in keys:
                raise text.error(
                    block[0], f"the header lacks the {key.replace('_', ' ')} under {heading[:-1]}"
                )
    return keys


def _reading(
    text: Text, index: int, row: re.Match[str], keys: dict[RoleAndKey, Coordinate], line: int
) -> ImportedValue:
    # The original counts the bytes of its plain writes as read too.
    read = 0 if str(keys[RoleAndKey(OBSERVED, "access")]).startswith("write") else int(row["read"])
    elapsed, moved = int(row["diff"]), read + int(row["written"])
    if elapsed != int(row["end"]) - int(row["start"]):
        raise text.error(index, "Diff is not End minus Start")
    if not elapsed or not moved:
        raise text.error(
            index, "this row has no time or no bytes, so it gives no bandwidth", "Measure it anew."
        )
    values = {
        "bandwidth": moved / elapsed * 1000,
        "elapsed": elapsed,
        "time": int(row["start"]),
        "bytes": moved,
    }
    if "chase" in str(keys[RoleAndKey(OBSERVED, "access")]):
        values["latency"] = elapsed / (moved / line)
    counters: dict[tuple[int, str], float] = {}
    for cpu, group in enumerate(row["counters"].split(";")):
        for event, count in re.findall(r"(\w+)=([0-9]+)", group):
            if event != "0":  # an empty slot
                counters.setdefault((cpu, f"0x{event}"), int(count))
    return ImportedValue({"stressors": int(row["cores"])}, values, counters, of_roles=keys)


FORMAT = Format("membench", "the original MEMSCOPE", _recognises, _read)
