"""What the stress of each point achieved: the traffic that it made, and whether it kept running."""

from collections.abc import Sequence

import numpy as np

from memscope.analysis.points import DataPoint
from memscope.analysis.samples import flagged
from memscope.analysis.source import Source
from memscope.report.labels import number
from memscope.report.tables import MOST_ROWS, Table, table_of
from memscope.results.channel_variables import OF_CHANNELS
from memscope.results.schema import FLAGS

_MOST_CPUS = 8
_UNCOUNTED = "not counted"


def _by_cpu(rates: dict[int, float]) -> str:
    if len(rates) > _MOST_CPUS:
        return f"{number(min(rates.values()))} to {number(max(rates.values()))} on {len(rates)} CPUs"
    return "; ".join(f"{cpu}: {number(rate)}" for cpu, rate in rates.items()) or "–"


def stress_table(source: Source, points: Sequence[DataPoint]) -> Table | None:
    """Of those of the points at which something else ran, each measurement once. None if there is none."""
    dataset = source.dataset
    loaded = {p.visit_ids: p for p in points if any(map(p.keys.get, source.shape.loads)) and not p.failure}
    if not loaded.keys() - {""} or not {"stress_bandwidth", "cpu_bandwidth", "time"} <= dataset.keys():
        return None
    shown = list(loaded.values())
    numbers = {ids: number for number, ids in enumerate(source.texts("visit_ids").tolist())}
    taken = source.samples(
        source.of_samples(dataset["time"].fillna(dataset["stress_bandwidth"]))[:, None],
        np.array([numbers[point.visit_ids] for point in shown[:MOST_ROWS]]),
    )
    together, cpus = source.of_samples(dataset["stress_bandwidth"]), dataset["cpu"].values.tolist()
    of_cpus = source.of_samples(dataset["cpu_bandwidth"], ["cpu"])
    paused = source.of_samples(flagged(dataset, FLAGS["no_overlap"]))
    channels = [reader.variable for reader in OF_CHANNELS if reader.variable.name in source.shape.variables]
    of_channels = [source.of_samples(dataset[variable.name]) for variable in channels]

    def row(point: DataPoint, slots: np.ndarray) -> list[str]:
        valid = slots[~source.marks.left_out[slots]]
        rates = together[valid][~np.isnan(together[valid])]
        totals = ["–", "–"]
        if len(valid) and point.keys.get("stressors"):
            totals = [number(np.median(rates)), number(rates.min())] if len(rates) else [_UNCOUNTED, "–"]
        medians = np.median(np.nan_to_num(of_cpus[valid]), axis=0).tolist() if len(valid) else []
        busy = {cpu: rate for cpu, rate in zip(cpus, medians, strict=False) if rate}
        work = [number(np.median(values[valid])) if len(valid) else "–" for values in of_channels]
        return [*totals, _by_cpu(busy), *work, f"{paused[slots].sum():,} of {len(slots):,}"]

    return table_of(
        "the stress (MB/s)",
        shown,
        [
            "all stressors",
            "at their slowest",
            "each CPU",
            *(f"{each.long_name} ({each.units})" for each in channels),
            "samples with a pause",
        ],
        map(row, shown, taken.split_slots()),
        "Medians of the bytes that the loops and devices asked for, which a cache may have served; the"
        " observed CPU is listed too if it ran a loop. A command's or a task's traffic is not counted. In a"
        " sample with a pause, some other activity stood still.",
    )
