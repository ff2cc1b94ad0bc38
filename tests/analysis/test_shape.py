"""Selections in a campaign's spellings."""

import pytest

from memscope.analysis.shape import Shape
from memscope.campaign.reading import read_campaign
from memscope.errors import BadValueError
from memscope.machine.platform import load_platform
from memscope.results.outline import outline_of
from memscope.workflow.planning import Options
from memscope.workflow.preview import preview
from tests.campaign.user import written


def shape_of(folder, sizes):
    """On a ZCU102, whose last cache has 1 MiB and whose RAM has no room for buffers of 2 GiB."""
    campaign = read_campaign(written(folder, f"observed = {{ access = 'read', size = {sizes} }}"))
    plan = preview(campaign, load_platform("zcu102"), Options(), print).plan
    return Shape.planned(outline_of(plan, plan.experiments[0]), folder)


@pytest.mark.parametrize(("size", "mebibytes"), [("2G or 4*LLC", 4), ("8M or 4*LLC", 8), ("8M or L3", 8)])
def test_a_size_by_the_ram_selects_the_one_that_was_planned(tmp_path, size, mebibytes):
    shape = shape_of(tmp_path, ["1M", size])
    (index,) = shape.find("observed_size", size)
    assert shape.coordinates["observed_size"][index] == mebibytes << 20


def test_it_is_refused_where_both_sizes_were_planned(tmp_path):
    with pytest.raises(BadValueError, match="points of both sizes"):
        shape_of(tmp_path, ["512M", "512M or 4*LLC"]).find("observed_size", "512M or 4*LLC")
