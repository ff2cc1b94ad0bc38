"""Checks a campaign's figures against its experiments, before anything is built or measured."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from memscope.analysis.shape import Shape
from memscope.campaign.expression import Selection, terms
from memscope.campaign.figure import CHANNELS, Figure, Quantity
from memscope.errors import BadValueError, suggest
from memscope.inputs.document import Document
from memscope.inputs.units import fold
from memscope.report.kind import Kind
from memscope.report.kinds import find_kind
from memscope.report.selecting import check_one_case, check_selection, check_term, coordinates_of
from memscope.report.usual_figures import usual_figures, usual_kind, usual_y
from memscope.results.schema import Outline

_LONGEST_NAME = 60


@dataclass(frozen=True)
class FigurePlan:
    name: str
    """Unique in the campaign, and safe as a file's name."""
    figure: Figure
    """With `kind` and `y` filled in."""
    experiments: tuple[str, ...]
    imports: tuple[Path, ...]
    import_names: tuple[str, ...]
    """What the figure calls each of `imports`."""
    folder: Path
    """The campaign's folder."""
    follows_experiment: bool = False
    """It names neither `y` nor `stat`, so it shows the statistic that its experiments are judged by."""

    @property
    def across(self) -> Quantity | None:
        """The variable on the x axis, for a kind that has one."""
        return Quantity.parse(self.figure.x[0]) if find_kind(self.figure.kind).x_is_variable else None

    @property
    def placed(self) -> dict[str, tuple[str, ...]]:
        """The dimensions that the campaign puts on each channel."""
        return _placed(self.figure, find_kind(self.figure.kind))

    @property
    def selections(self) -> list[Selection]:
        """Of its baseline, and of each term on either axis. `where` is not among them."""
        quantities = [*self.figure.y, *filter(None, [self.across])]
        own = (term.selection for quantity in quantities for term in terms(quantity.expression))
        return [self.figure.relative_to, *own]

    @property
    def spans_platforms(self) -> bool:
        selected = map(dict, (self.figure.where, *self.selections))
        return any("platform" in names for names in (*self.placed.values(), *selected))

    @property
    def digest(self) -> str:
        facts = (self.name, self.figure, self.experiments, self.import_names, self.follows_experiment)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def plan_figures(
    figures: Sequence[Figure],
    outlines: Mapping[str, Outline],
    document: Document,
    left_out: Iterable[str] = (),
) -> tuple[FigurePlan, ...]:
    """A plan for each figure that needs no experiment `left_out`; without figures, for each experiment."""
    absent = set(map(fold, left_out))
    are_usual = not figures
    figures = figures or list(usual_figures(outlines))
    folder = document.path.absolute().parent
    names = _Names(figures, document)
    plans = []
    for index, figure in enumerate(figures):
        if absent.intersection(map(fold, figure.experiment)):
            continue
        with document.blame("figure", index, "experiment"):
            experiments, imports = _sources(figure, outlines, folder)
        shapes = {name: Shape.planned(outlines[name], folder) for name in experiments}
        shapes |= {name: _imported_shape(path) for name, path in imports.items()}
        kind = figure.kind or usual_kind(figure, shapes)
        with document.blame("figure", index, "kind"):
            of_samples = find_kind(kind).shows_samples
        y = figure.y or usual_y(figure, shapes, of_samples=of_samples)
        whole = figure.model_copy(update={"kind": kind, "y": y})
        if whole.kind == "timeline" and not whole.along and "case" in coordinates_of(shapes.values()):
            whole = whole.model_copy(update={"along": ("case",)})
        _Check(whole, shapes, document, index).run()
        name = names.give(figure, "-".join([*shapes, figure.kind if are_usual else ""]))
        follows = not (figure.y or of_samples or "stat" in figure.model_fields_set)
        plans.append(
            FigurePlan(name, whole, experiments, tuple(imports.values()), tuple(imports), folder, follows)
        )
    return tuple(plans)


def _sources(
    figure: Figure, outlines: Mapping[str, Outline], folder: Path
) -> tuple[tuple[str, ...], dict[str, Path]]:
    if not figure.experiment and len(outlines) != 1:
        raise BadValueError("the figure does not say which experiment it shows", suggest("", outlines))
    known = {fold(name): name for name in outlines}
    experiments, imports = [], {}
    for entry in figure.experiment or outlines:
        if fold(entry) in known:
            experiments.append(known[fold(entry)])
        elif not entry.lower().endswith(".nc"):
            raise BadValueError(f'there is no experiment "{entry}"', suggest(entry, outlines))
        elif not (folder / entry).is_file():
            raise BadValueError(
                f"there is no file {folder / entry}",
                "The path starts at the campaign's folder; `memscope import` makes such a file.",
            )
        else:
            stem = Path(entry).stem
            imports[entry if fold(stem) in known or stem in imports else stem] = folder / entry
    return tuple(experiments), imports


def _imported_shape(path: Path) -> Shape:
    from memscope.analysis.samples import shape_of
    from memscope.results.storage import load_dataset

    return shape_of(load_dataset(path))


def _placed(figure: Figure, kind: Kind) -> dict[str, tuple[str, ...]]:
    placed = {channel: tuple(fold(name) for name in getattr(figure, channel)) for channel in CHANNELS}
    return placed | {"x": ()} if kind.x_is_variable else placed


class _Names:
    """File names. Those that the campaign gives are set aside first, so a default never takes one."""

    def __init__(self, figures: Sequence[Figure], document: Document) -> None:
        self.taken: set[str] = set()
        for index, figure in enumerate(figures):
            name = _file_name(figure.name).lower()
            if figure.name and name in self.taken:
                fault = BadValueError(f'another figure is also saved as "{name}"', "Rename one of them.")
                raise document.error(("figure", index, "name"), fault)
            if figure.name:
                self.taken.add(name)

    def give(self, figure: Figure, default: str) -> str:
        if figure.name:
            return _file_name(figure.name)
        name = stem = _file_name(default)
        count = 1
        while name.lower() in self.taken:
            count += 1
            name = f"{stem}-{count}"
        self.taken.add(name.lower())
        return name


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text)[:_LONGEST_NAME].strip("-.") or "figure"


@dataclass(frozen=True)
class _Check:
    figure: Figure
    shapes: Mapping[str, Shape]
    document: Document
    index: int

    def run(self) -> None:
        figure, at = self.figure, ("figure", self.index)
        kind = find_kind(figure.kind)
        for quantity in figure.y:
            with self.document.blame(*at, "y", *filter(None, [quantity.label])):
                self._quantity(quantity)
        with self.document.blame(*at):
            self._keys_fit(kind)
        if kind.x_is_variable:
            with self.document.blame(*at, "x"):
                self._quantity(Quantity.parse(figure.x[0]))
        seen: dict[str, str] = {}
        for channel, names in _placed(figure, kind).items():
            with self.document.blame(*at, channel):
                for name in names:
                    self._placeable(name, seen)
                    seen[name] = channel
        for key, selection in (("where", figure.where), ("relative_to", figure.relative_to)):
            for choice in selection:
                with self.document.blame(*at, key, choice[0]):
                    self._selection((choice,), self.shapes.values())
        with self.document.blame(*at, "relative_to"):
            check_one_case(figure.relative_to, self.shapes.values())

    def _keys_fit(self, kind: Kind) -> None:
        name = self.figure.kind
        for channel, names in _placed(self.figure, kind).items():
            if names and channel not in kind.channels:
                choice = ", ".join(kind.channels)
                raise BadValueError(f"a {name} figure has no {channel}", f"It has: {choice}.", channel)
        if kind.x_is_variable and len(self.figure.x) != 1:
            raise BadValueError(
                f"a {name} needs one variable as x", 'Write it like x = "stress_bandwidth".', "x"
            )
        for axis in self.figure.log:
            if axis not in kind.log_axes:
                raise BadValueError(f"a {name} figure has no logarithmic {axis}", "Remove it.", "log")
        if kind.shows_samples and self.figure.stat != "median" and not self.figure.relative_to:
            raise BadValueError(
                f"a {name} figure shows every sample, not a statistic", "Remove stat.", "stat"
            )

    def _quantity(self, quantity: Quantity) -> None:
        for term in terms(quantity.expression):
            wanted = [fold(name) for name in dict(term.selection).get("experiment", self.shapes)]
            self._selection(tuple(c for c in term.selection if c[0] == "experiment"), ())
            shapes = [shape for name, shape in self.shapes.items() if fold(name) in wanted]
            check_term(term, shapes)

    def _placeable(self, name: str, seen: Mapping[str, str]) -> None:
        known = [*coordinates_of(self.shapes.values()), "experiment", "platform", "quantity"]
        if name in seen:
            raise BadValueError(f"{name} is already placed on {seen[name]}", "Place each dimension once.")
        if name not in known:
            raise BadValueError(f'there is no dimension "{name}"', suggest(name, known))
        used = [term for quantity in self.figure.y for term in terms(quantity.expression)]
        if name not in ("experiment", "platform") and all(name in dict(t.selection) for t in used):
            raise BadValueError(f"y already selects one {name}", f"Remove {name} here, or from y.")

    def _selection(self, selection: Selection, among: Iterable[Shape]) -> None:
        for spelling in dict(selection).get("experiment", ()):
            if fold(spelling) not in map(fold, self.shapes):
                raise BadValueError(
                    f'the figure does not show an experiment "{spelling}"', suggest(spelling, self.shapes)
                )
        check_selection(selection, list(among))
