"""Every finding that a shipped campaign quotes is tried on its paper's data, and says where it is from."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

from memscope.campaign.catalog import shipped_campaigns
from memscope.campaign.comparison import Number
from memscope.campaign.reading import read_campaign


@cache
def quotations():
    quoting = {name: path for name, path in shipped_campaigns().items() if "\nsource = " in path.read_text()}
    return [(name, claim) for name, path in quoting.items() for claim in read_campaign(path).claims]


def is_a_number(claim):
    """Or else it is an ordering, which compares two measurements."""
    return any(isinstance(each.right, Number) for each in claim.holds.comparisons)


def test_at_least_25_findings_are_quoted_and_each_is_tried():
    modules = (import_module(f"tests.papers.{path.stem}") for path in Path(__file__).parent.glob("test_*.py"))
    reproductions = [each for module in modules for each in getattr(module, "REPRODUCTIONS", ())]
    tried = [(each.campaign, claim) for each in reproductions for claim in each.judged]
    assert [(name, claim.title) for name, claim in quotations() if (name, claim) not in tried] == []
    assert len(quotations()) >= 25


def test_each_quotation_names_its_paper_and_the_place_in_it():
    form = re.compile(r"(MEMSCOPE|X-Mem|HeSoC-mark|RT-Bench|MemGuard), \S.*")
    assert [
        claim.title for _, claim in quotations() if not (claim.says and form.fullmatch(claim.source))
    ] == []


def test_each_quoted_number_names_its_hardware():
    assert [claim.title for _, claim in quotations() if is_a_number(claim) and not claim.hardware] == []


@pytest.mark.parametrize(
    ("model", "look_alike"),
    [
        ("NVIDIA Jetson Nano Developer Kit", "NVIDIA Jetson Orin Nano Developer Kit"),
        ("NVIDIA Jetson TX2 Developer Kit", "NVIDIA Jetson TX2 NX Developer Kit"),
        ("NVIDIA Jetson AGX Xavier Developer Kit", "NVIDIA Jetson Xavier NX Developer Kit"),
        ("ARM Juno development board (r0)", "ARM Juno development board (r2)"),
        ("ARM Juno development board (r0)", "Arm Juno r0, r1 and r2"),
        ("TI OMAP4 PandaBoard-ES", "TI OMAP4 PandaBoard"),
        ("Intel(R) Xeon(R) CPU E5-2666 v3 @ 2.90GHz", "Intel(R) Xeon(R) CPU E5-2686 v4 @ 2.30GHz"),
    ],
)
def test_numbers_are_quoted_for_a_papers_machine_and_for_none_with_a_like_name(model, look_alike):
    numbers = [claim for _, claim in quotations() if claim.hardware]
    assert any(claim.is_for([model]) for claim in numbers)
    assert [claim.title for claim in numbers if claim.is_for([look_alike])] == []
