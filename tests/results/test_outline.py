"""Which variables a plan promises."""

from dataclasses import replace

from memscope.campaign.reading import read_campaign
from memscope.machine.described import described
from memscope.machine.platform import load_platform
from memscope.planner.planner import make_plan
from memscope.results.outline import variables_of

MIXED = """[experiment.e]
observed = { access = "read", size = ["16K", "32K", "64K"] }
stress = { access = "write", size = "16K" }
stressors = 1
cases.plain = {}
cases.chased.observed.access = "chase"
cases.timed.observed = { access = "chase", time_every = 4 }
cases.checked.stress.access = "read-back"
cases.counted.observed.events = "cycles"
"""


def test_an_experiment_has_each_variable_that_any_of_its_points_has_alone(tmp_path):
    (tmp_path / "mixed.toml").write_text(MIXED)
    experiments = read_campaign(tmp_path / "mixed.toml").experiments
    plan = make_plan(experiments, described(load_platform("zcu102")), None, "kernel")
    (whole,) = plan.experiments
    alone = {frozenset(variables_of(plan, replace(whole, cells=(cell,)))) for cell in whole.cells}
    assert len(alone) == 5
    assert set(variables_of(plan, whole)) == frozenset.union(*alone)
