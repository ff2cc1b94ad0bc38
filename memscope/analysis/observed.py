"""What the kind of the observed activity means for its samples.

A dataset may name a kind that this release lacks, or none. Its samples are then treated as a loop's.
"""

from memscope.activities.kind import ACCESS, ActivityKind, kinds


def kind_named(activity: str) -> ActivityKind:
    return kinds().get(activity, kinds()[ACCESS])


def kinds_with_jobs() -> list[str]:
    return [name for name, kind in kinds().items() if kind.has_jobs]


def untimed_kinds() -> list[str]:
    """Those whose sample is one run or job, however long it takes."""
    return [name for name, kind in kinds().items() if not kind.is_timed]


def is_whole_run(activity: str) -> bool:
    """Whether a sample is one run of a program, which may report figures of its own."""
    kind = kind_named(activity)
    return not kind.is_timed and not kind.has_jobs
