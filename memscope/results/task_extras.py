"""What a task measures by itself in each job. No plan knows these: its records name them."""

from memscope.results.records import PointRecord


def extras_in(record: PointRecord) -> dict[str, list[float | None]]:
    """By heading, a value for each release; None where there is no number."""
    programs = record.get("programs")
    stored = programs[0]["jobs"].get("extras", []) if programs and "jobs" in programs[0] else []
    columns: dict[str, list[float | None]] = {}
    for place, (heading, values) in enumerate(stored, 1):
        name = heading.strip()
        columns[f"{name} (column {place})" if name in columns else name] = values
    return columns
