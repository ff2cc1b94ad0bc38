"""X-Mem's findings. Table III gives its numbers. Of its figures we have only what the text says, so those
models have that shape, and take their levels from the table where they can."""

from pathlib import Path

import pytest

from memscope.machine.described import described
from memscope.machine.platform import load_platform
from tests.papers.rig import Reproduction, inverted

KIB, MIB = 1 << 10, 1 << 20
DESKTOP, SERVER, PANDABOARD = "x-mem-desktop", "x-mem-server", "x-mem-pandaboard"
WITH_AVX = {"features": ("avx", "clflush", "sse2")}
# Table III in ns: the desktop's rows with four channels, and the server's at its usual setting.
DESKTOP_LATENCY = {
    "3.6 GHz, 1333 MT/s, nominal timings": 73.33,
    "3.6 GHz, 1333 MT/s, slower timings": 81.91,
    "3.6 GHz, 800 MT/s, nominal timings": 97.21,
    "1.2 GHz, 1333 MT/s, nominal timings": 109.65,
}
LOCAL, REMOTE = 91.99, 133.59


def on_the_server(campaign, published, opposite):
    """No descriptor says which node a CPU is in."""
    cpus = described(load_platform(SERVER, beside=Path(__file__).parent)).cpus
    facts = {"cpus": tuple(cpu.model_copy(update={"node": cpu.id // 2}) for cpu in cpus)}
    return Reproduction(campaign, SERVER, published, opposite, facts=facts)


def landscape(at):
    """A Sandy Bridge makes two loads of up to 16 bytes in each cycle."""
    if at.observed_size not in (4 * KIB, 128 * KIB, 40 * MIB) or at.observed_threads == 3:
        return None
    share = {4 * KIB: 1, 128 * KIB: 0.4, 40 * MIB: 0.1}[at.observed_size]
    return {"bandwidth": 3600 * 2 * min(at.observed_width, 16) * share * at.observed_threads}


def not_the_landscape(at):
    """Larger buffers and fewer threads are faster, and loads of 16 bytes are the slowest."""
    share = 0.5 if at.observed_width == 16 else 1
    return landscape(at) and {"bandwidth": at.observed_size**0.5 * 100 * share / at.observed_threads}


def table3(at):
    return {"latency": LOCAL if at.observed_cpus == at.observed_pool else REMOTE}


def fig4(at):
    load = (1 if at.observed_cpus == at.observed_pool else 0.3) / (1 + at.stress_delay)
    walks = 20 if at.observed_pages == "base" else 0
    return {"latency": table3(at)["latency"] + walks + 60 * load, "stress_bandwidth": 40_000 * load}


def level(at):
    return {16 * KIB: 1, 512 * KIB: 0.4, 5 * MIB: 0.3}.get(at.observed_size, 0.1)


def write_back(at):
    return {"bandwidth": 100_000 * level(at) / (2 if at.observed_access == "write" else 1)}


def write_through(at):
    return {"bandwidth": 1200 if at.observed_access == "write" else 4000 * level(at)}


def desktop_at(setting):
    """With the opposite of the table, a setting has the latency of its slowest or its fastest."""
    latency = DESKTOP_LATENCY[setting]
    wrong = 73.33 if latency > 90 else 109.65
    return Reproduction(
        "x-mem/table3",
        DESKTOP,
        lambda _: {"latency": latency},
        lambda _: {"latency": wrong},
        facts={"model": f"Intel Core i7-3820 at {setting}"},
    )


REPRODUCTIONS = [
    Reproduction("x-mem/fig3", DESKTOP, landscape, not_the_landscape, facts=WITH_AVX),
    on_the_server("x-mem/fig4", fig4, inverted(fig4, latency=120, stress_bandwidth=1000)),
    on_the_server("x-mem/table3", table3, inverted(table3, latency=110)),
    *map(desktop_at, DESKTOP_LATENCY),
    Reproduction("x-mem/read-write", DESKTOP, write_back, inverted(write_back, bandwidth=20_000)),
    Reproduction("x-mem/read-write", PANDABOARD, write_through, write_back),
]


@pytest.mark.parametrize("reproduction", REPRODUCTIONS, ids=str)
def test_the_papers_data_make_its_claims_hold_and_the_opposite_makes_them_fail(reproduction):
    reproduction.check()


def test_a_desktop_whose_setting_is_not_stated_is_held_to_no_number_of_table_3():
    assert Reproduction("x-mem/table3", DESKTOP, None, None).judged == []


def test_a_setting_that_extends_another_is_held_only_to_its_own_number(tmp_path):
    desktop, usual = Path(__file__).with_name(f"{DESKTOP}.yaml"), "Core i7-3820 at 3.6 GHz, 1333 MT/s"
    (tmp_path / "nominal.yaml").write_text(f"extends: {desktop}\ndescription: {usual}, nominal timings")
    (tmp_path / "slower.yaml").write_text(f"extends: nominal.yaml\ndescription: {usual}, slower timings")
    (claim,) = Reproduction("x-mem/table3", str(tmp_path / "slower.yaml"), None, None).judged
    assert "81.91 ns" in claim.holds.text
