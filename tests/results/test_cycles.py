"""A latency in cycles comes from the clock that the controls measured around its visit, or is absent."""

import numpy as np
import pytest

from memscope.analysis.source import Source
from memscope.campaign.reading import read_campaign
from memscope.errors import InputError
from memscope.machine.platform import load_platform
from memscope.report.charting import make_chart
from memscope.results.controls import Control
from memscope.workflow.planning import Options
from memscope.workflow.preview import preview
from tests.analysis.test_criterion import claimed
from tests.campaign.user import written
from tests.report.synthetic import chart
from tests.report.test_headline import lines
from tests.results import made_up

CHASE = '[experiment.e]\nobserved = { access = "chase", size = "4K", threads = THREADS }\n'
REASON = "latency_cycles takes a chase or a ping-pong with one observed CPU, and records that hold"


def planned(folder, text):
    return preview(read_campaign(written(folder, text)), load_platform("zcu102"), Options(), print)


@pytest.fixture
def clocked(monkeypatch):
    """The clock is 1,190 MHz before each visit and 1,210 after it, but half of that in the first round."""
    make = made_up.Ledger._record

    def record(ledger, visit, chance):
        share = 1 if visit.round else 0.5
        around = tuple({Control("clock", (0,)): share * clock} for clock in (1190, 1210))
        return make(ledger, visit, chance) | {"around": around}

    monkeypatch.setattr(made_up.Ledger, "_record", record)


@pytest.mark.usefixtures("clocked")
def test_each_sample_goes_by_the_clock_of_its_own_visit_and_cpu(tmp_path):
    (data,) = made_up.made_up(tmp_path, CHASE.replace("THREADS", "[1, 2]"))
    one, two = (data.sel(observed_threads=count, stressors=0) for count in (1, 2))
    assert (one["latency_cycles"] / one["latency"]).values == pytest.approx([0.6] * 3 + [1.2] * 12)
    assert np.isnan(two["latency_cycles"]).all()
    assert not np.isnan(two["latency"]).any()


@pytest.mark.usefixtures("clocked")
def test_tables_figures_and_claims_take_it(tmp_path):
    (data,) = made_up.made_up(tmp_path, CHASE.replace("THREADS", "1") + 'metric = "latency_cycles"')
    assert lines(data)[0] == "e on zcu102: latency in cycles"
    drawn = chart(tmp_path, "", data)
    assert drawn.points[0].keys["quantity"] == "latency (cycles)"
    assert any("clock that was measured" in note for note in drawn.notes)
    assert claimed("latency_cycles > 20 cycles", data).verdict == "holds"


def test_records_without_controls_get_none_and_the_reason(tmp_path):
    (data,) = made_up.made_up(tmp_path, CHASE.replace("THREADS", "1"))
    assert np.isnan(data["latency_cycles"]).all()
    judgement = claimed("latency_cycles > 20", data)
    assert (judgement.verdict, REASON in judgement.reason) == ("unclear", True)
    text = CHASE.replace("THREADS", "1") + '[[figure]]\ny = "latency_cycles"'
    drawn = make_chart(planned(tmp_path, text).figures[0], [Source.of(data)])
    assert not drawn.points
    assert f"On zcu102: {REASON}" in " ".join(drawn.notes)


@pytest.mark.parametrize("observed", ['access = "read"', 'access = "chase", threads = 2', 'wakeup = "1 ms"'])
def test_it_is_refused_where_no_point_can_have_it(tmp_path, observed):
    with pytest.raises(InputError, match=REASON):
        planned(tmp_path, f'[experiment.e]\nobserved = {{ {observed} }}\n[[figure]]\ny = "latency_cycles"')
