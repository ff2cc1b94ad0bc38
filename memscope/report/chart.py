"""The data of one figure, ready to draw: its points, channels and caption."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import nan

from memscope.analysis.points import DataPoint
from memscope.campaign.figure import Figure
from memscope.report.channels import Channel
from memscope.report.marking import Jobs


@dataclass(frozen=True)
class Chart:
    figure: Figure
    points: Sequence[DataPoint]
    """Each point's key `quantity` holds its axis label."""
    channels: Mapping[str, Channel]
    x_label: str
    """The label of the x axis, if that axis shows a variable."""
    notes: tuple[str, ...]
    """The sentences of the caption."""
    jobs: Mapping[DataPoint, Jobs] = field(default_factory=dict)
    """For the points that show a time of jobs or wake-ups."""
    deadlines: Mapping[DataPoint, float] = field(default_factory=dict)
    resolutions: Mapping[DataPoint, float] = field(default_factory=dict)
    low_tails: frozenset[str] = frozenset()
    """The labels of the quantities whose tail of interest is the low one."""

    def deadline(self, point: DataPoint) -> float:
        """In the unit that is shown; NaN if none bears on the point's quantity."""
        return self.deadlines.get(point, nan)

    def resolution(self, point: DataPoint) -> float:
        """The clock's step in the point's samples, in the unit that is shown; 0 if it is negligible."""
        return self.resolutions.get(point, 0)

    def channel(self, name: str) -> Channel:
        return self.channels.get(name) or Channel((), ((),))
