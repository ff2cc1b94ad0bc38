"""Whether a visit's samples count, and what spoiled those that do not. An emulator's are not judged here."""

from memscope.inputs.cpulist import format_cpu_list
from memscope.planner.plan import PLAIN
from memscope.results.loads import absent_loads, preempted_cpus
from memscope.results.records import PointRecord
from memscope.results.samples import observed_kind
from memscope.results.schema import FLAGS
from memscope.results.variables import Observation


def _spoiled(record: PointRecord) -> list[tuple[Observation, int]]:
    """Each sample, with the flags for which it does not count."""
    kind = observed_kind(record)
    mask = sum(FLAGS[name] for name in kind.spoiled_by)
    return [(sample, sample.flags & mask) for sample in kind.observations(record, PLAIN, None)]


def has_valid_sample(record: PointRecord) -> bool:
    return not all(flags for _, flags in _spoiled(record))


def disturbed_share(record: PointRecord) -> float:
    """The share of its samples that do not count."""
    samples = _spoiled(record)
    return sum(bool(flags) for _, flags in samples) / len(samples)


def _culprits(sample: Observation) -> tuple[list[int], list[int]]:
    """The observed CPUs, should the sample be preempted, and the CPUs of the loads that it lacked."""
    record, index, loops = sample.record, sample.window, sample.loops
    if not loops:
        return sample.program["cpus"], absent_loads(record, sample.window, sample.start, sample.end)
    start, end = min(part["start"][index] for part in loops), max(part["end"][index] for part in loops)
    return preempted_cpus(record, index), absent_loads(record, index, start, end, loops[0]["elapsed"][index])


def disturbance(record: PointRecord) -> str:
    """What spoiled its samples, as a sentence without a full stop; empty if they all count."""
    samples = _spoiled(record)
    spoiled = [(sample, flags) for sample, flags in samples if flags]
    if not spoiled:
        return ""
    taken: set[int] = set()
    absent: set[int] = set()
    for sample, flags in spoiled:
        observed, loads = _culprits(sample)
        taken.update(observed if flags & FLAGS["preempted"] else ())
        absent.update(loads if flags & FLAGS["no_overlap"] else ())
    causes = []
    if taken:
        causes.append(f"other work took the observed CPU {format_cpu_list(sorted(taken))}")
    if absent:
        causes.append(f"the load on CPU {format_cpu_list(sorted(absent))} stood still")
    if not causes:
        cpus = sorted(part["cpu"] for part in spoiled[0][0].loops)
        causes.append(f"the observed threads on CPU {format_cpu_list(cpus)} did not start together")
    return f"{' and '.join(causes)} in {len(spoiled)} of {len(samples)} samples"
