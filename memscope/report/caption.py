"""The caption of a figure: its fixed settings, its statistic, and warnings about its data."""

from collections.abc import Iterator, Mapping, Sequence

from memscope.activities.kind import kinds
from memscope.analysis.points import DataPoint, Evaluation
from memscope.analysis.samples import unstressed
from memscope.analysis.source import Source
from memscope.campaign.declared import RoleAndKey
from memscope.campaign.experiment import OBSERVED, STRESS
from memscope.campaign.expression import terms
from memscope.campaign.figure import Figure
from memscope.campaign.statistic import CONFIDENCE, is_percentile, samples_needed
from memscope.report.channels import Channel
from memscope.report.criterion_words import skipped_note
from memscope.report.import_words import imported_flushes_note
from memscope.report.kind import Kind
from memscope.report.labels import Labels, counted, one_line
from memscope.results.samples import what_it_takes
from memscope.results.variables import LATENCY_CYCLES

STAT_WORDS = {"min": "minimum", "max": "observed maximum"}


def caption(
    figure: Figure,
    kind: Kind,
    points: Sequence[DataPoint],
    channels: Mapping[str, Channel],
    evaluation: Evaluation,
    sources: Sequence[Source],
) -> tuple[str, ...]:
    notes = (
        _fixed_settings(points, channels, figure, sources),
        _differing_settings(points, channels, figure),
        _statistic_note(points, kind, figure.stat),
        skipped_note(points),
        imported_flushes_note(points),
        *_variable_notes(figure, sources),
        *_cautions(points, evaluation, sources, figure),
    )
    return tuple(filter(None, notes))


def _worth_stating() -> list[str]:
    """The settings that say what ran. Each kind of activity has a key of its own name."""
    observed = ("device", "access", "size", "pool", "command", "task", "args", "heap", *kinds())
    settings = [RoleAndKey(OBSERVED, key) for key in observed]
    settings += [RoleAndKey(STRESS, key) for key in ("device", *kinds())]
    return ["platform", *dict.fromkeys(setting.name for setting in settings)]


def _fixed_settings(
    points: Sequence[DataPoint], channels: Mapping[str, Channel], figure: Figure, sources: Sequence[Source]
) -> str:
    if not points:
        return ""
    shown = {name for channel in channels.values() for name in channel.names}
    keys, labels = dict(points[0].keys), Labels.of(sources)
    fixed = []
    for name in dict.fromkeys([*_worth_stating(), *points[0].dimensions, *dict(figure.where)]):
        if name in shown:
            continue
        if all(point.keys.get(name) == keys.get(name) for point in points):
            fixed.append(name)
        elif name in dict(figure.where):
            keys[name] = " or ".join(dict(figure.where)[name])
            fixed.append(name)
    if not any(point.keys.get("stressors") for point in points):
        fixed = [name for name in fixed if name != "stressors" and labels.keys[name].role != STRESS]
    text = labels.describe(keys, (name for name in fixed if name != "platform"))
    if "platform" in fixed and keys.get("platform"):
        text = ": ".join(filter(None, [f"On {one_line(str(keys['platform']))}", text]))
    if figure.relative_to:
        baseline = ", ".join(f"{labels.name(n)} = {one_line(v[0])}" for n, v in figure.relative_to)
        text = f"{text}; relative to {baseline}" if text else f"Relative to {baseline}"
    return f"{text[0].upper()}{text[1:]}." if text else ""


def _differing_settings(points: Sequence[DataPoint], channels: Mapping[str, Channel], figure: Figure) -> str:
    """States the settings that differ between the figure's datasets and that no channel shows."""
    shown = {name for channel in channels.values() for name in channel.names}
    firsts = list({point.source: point for point in reversed(points)}.values())[::-1]
    origin = [name for name in ("platform", "experiment") if len({p.keys.get(name) for p in firsts}) > 1]
    labels, sentences = Labels.of(point.source for point in firsts), []
    # One selected value, such as "LLC", may stand for another number on each machine.
    pinned = [name for name, values in figure.where if len(values) == 1]
    for name in dict.fromkeys([*_worth_stating(), RoleAndKey(STRESS, "size").name, *pinned]):
        holders = [
            p for p in firsts if name in p.keys and name in (*pinned, *p.source.shape.outline.constants)
        ]
        if name not in shown and len({point.keys[name] for point in holders}) > 1:
            each = (
                f"{labels.value(name, p.keys[name])} ({labels.describe(p.keys, origin[:1])})" for p in holders
            )
            sentences.append(f"The {labels.name(name)} is {', '.join(each)}.")
    return " ".join(sentences)


def _statistic_note(points: Sequence[DataPoint], kind: Kind, stat: str) -> str:
    if kind.shows_samples or all(len(point.samples) <= 1 for point in points):
        return kind.spread if kind.shows_samples else ""
    word = STAT_WORDS.get(stat, stat)
    opening = f"{word if word[-1].isdigit() else word.capitalize()} of the samples"
    if not any(point.y.has_spread for point in points):
        return (
            f"{opening}; {'it has no interval here' if is_percentile(stat) else 'one round gives no spread'}."
        )
    if not kind.spread:
        widest = max(
            ((p.y.high - p.y.low) / abs(p.y.value) for p in points if p.y.has_spread and p.y.value), default=0
        )
        what = (
            f"its {CONFIDENCE:.0%} interval spans"
            if is_percentile(stat)
            else "the rounds of a point differ by"
        )
        return f"{opening}; {what} up to {widest:.0%}."
    if is_percentile(stat):
        return f"{opening}; {kind.spread} its {CONFIDENCE:.0%} interval."
    return f"{opening}; {kind.spread} the range over {max(len(p.rounds) for p in points)} rounds."


def _variable_notes(figure: Figure, sources: Sequence[Source]) -> Iterator[str]:
    """Which clock the cycles are of, and why a dataset lacks a variable."""
    for name in dict.fromkeys(term.name for quantity in figure.y for term in terms(quantity.expression)):
        lacking = [source for source in sources if not source.shape.offers(name)]
        if name == LATENCY_CYCLES.name and len(lacking) < len(sources):
            yield "Cycles are of the clock that was measured, without load, before and after each visit."
        if lacking and (reason := what_it_takes(name)):
            yield one_line(f"On {', '.join(dict.fromkeys(each.platform for each in lacking))}: {reason}.")


def _cautions(
    points: Sequence[DataPoint], evaluation: Evaluation, sources: Sequence[Source], figure: Figure
) -> list[str]:
    notes = []
    out, taken = evaluation.left_out
    if out:
        notes.append(f"Left out: {out:,} of {taken:,} samples, disturbed or of another state of the machine.")
    preempted, jobs = evaluation.preempted_jobs
    if preempted:
        notes.append(f"Other work preempted {preempted:,} of {counted(jobs, 'job')}; they are kept.")
    if spanning := sum(point.spans_runs for point in points):
        notes.append(
            f"The ratio spans runs at {counted(spanning, 'point')}, so the machine may have changed."
        )
    if short := sum(point.joins_short and not point.emulated for point in points):
        notes.append(f"The ratio at {counted(short, 'point')} uses samples that are too short to time.")
    real = {point.source for point in points if not point.emulated}
    if any(unstressed(source.dataset).any() for source in real):
        notes.append(
            "The stress paused during some samples; they are kept, so the slowdown may be understated."
        )
    if lone := sum(point.lost_its_spread for point in points):
        notes.append(f"Only one valid round, and so no spread: {counted(lone, 'point')}.")
    if evaluation.too_few:
        notes.append(
            f"The {figure.stat} takes {samples_needed(figure.stat):,} valid samples, and is not stated from"
            f" {max(evaluation.too_few):,} or fewer."
        )
    if missing := sum(point.missing for point in points):
        notes.append(f"Missing: {counted(missing, 'point')} with no valid value.")
    lines = [point for point in points if point.line_equivalent]
    if any("line-equivalent" not in str(point.keys["quantity"]) for point in lines):
        notes.append('Bandwidth at width "line" is line-equivalent: one access counts as a whole line.')
    notes.append(_absence_note(points, sources, figure))
    counted_as = dict.fromkeys(point.source.dataset.attrs.get("regulated_traffic") for point in points)
    notes += [one_line(f"The regulator counted {text}.") for text in counted_as if text]
    return [*notes, _emulation_note(points)]


def _absence_note(points: Sequence[DataPoint], sources: Sequence[Source], figure: Figure) -> str:
    """Names the datasets that have no point in the figure, unless the figure itself chooses among them."""
    used = [term for quantity in figure.y for term in terms(quantity.expression)]
    selected = {name for each in (figure.where, *(term.selection for term in used)) for name, _ in each}
    drawn = {point.source for point in points}
    absent = [f"{each.experiment} on {each.platform}" for each in sources if each not in drawn]
    if not (points and absent) or selected & {"experiment", "platform"}:
        return ""
    names = ", ".join(sorted({term.name for term in used}))
    return one_line(f"No {names} at this selection: {'; '.join(absent)}.")


def _emulation_note(points: Sequence[DataPoint]) -> str:
    if not any(point.emulated for point in points):
        return ""
    names = ", ".join(dict.fromkeys(point.source.platform for point in points if point.source.emulated))
    which = f" ({one_line(names)})" if names and not all(point.emulated for point in points) else ""
    return f"Emulated data{which} shows that the machinery works, and says nothing of speed."
