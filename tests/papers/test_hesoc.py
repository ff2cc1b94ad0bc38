"""HeSoC-mark's findings. The paper has no table, so the models hold the numbers that its text gives. Where it
gives none, as for the A57's slowdowns, they have a value between the extremes that it names."""

import pytest

from tests.papers.rig import Reproduction

KIB, MIB = 1 << 10, 1 << 20
GIB_S = (1 << 30) / 1e6
NANO, TX2, XAVIER = "jetson-nano", "jetson-tx2", "jetson-xavier"
# For each core, ns of a load from DRAM: sequential, and random.
IN_DRAM = {"a57": (15, 145), "denver": (7, 135), "carmel0": (4.2, 126)}
IN_A_CACHE = 5


def alone(at):
    """A campaign for the Xavier alone names no core."""
    in_dram = IN_DRAM[getattr(at, "observed_cpus", "carmel0")]
    return in_dram[at.observed_order == "random"] if at.observed_size == 32 * MIB else IN_A_CACHE


def latencies(slowdown, sizes=(32 * MIB,)):
    """The paper's model and its opposite, in which each load speeds the chase up by as much."""

    def model(power):
        return lambda at: (
            {"latency": alone(at) * slowdown(at) ** power} if at.observed_size in sizes else None
        )

    return model(1), model(-1)


def fig3(reading, copying=(20_000, 20_000, 40_000)):
    """`reading` has the MB/s of one CPU, of two, and so on."""
    copies = dict(zip(("host-to-device", "device-to-host", "device-to-device"), copying, strict=True))

    def model(at):
        if at.experiment == "gpu":
            return {"bandwidth": copies[at.case]}
        return {"bandwidth": reading[at.observed_threads - 1]} if at.observed_access == "read" else None

    return model


def fig4(at):
    return {"latency": alone(at)} if at.observed_size == 32 * MIB else None


def not_fig4(at):
    sequential, random = IN_DRAM[at.observed_cpus]
    return fig4(at) and {"latency": sequential if at.observed_order == "random" else random}


def fig5(at):
    return {"a57": 4, "denver": 1.6, "carmel0": 5}[at.observed_cpus] if at.stressors else 1


def fig6(at):
    return {0: 1, 1: 2.9 if at.stress_cpus == "same-cluster" else 1.01, 6: 1.8}[at.stressors]


def not_fig6(at):
    return {0: 1, 1: 1.01 if at.stress_cpus == "same-cluster" else 2, 6: 4}[at.stressors]


def fig7(at):
    if not at.gpu_on or at.observed_size < MIB:
        return 1
    return 1.87 if at.observed_cpus == "denver" else 3.8


def not_fig7(at):
    return 2 if at.gpu_on and at.observed_size < MIB else 1


def two(published, opposite, sizes=(32 * MIB,)):
    """For claims of likeness, which a mirrored trend would not contradict."""
    return latencies(published, sizes)[0], latencies(opposite, sizes)[0]


def if_loaded(slowdown):
    return lambda at: 1 if at.case == "alone" else slowdown


def fig9(at):
    return if_loaded(45 if at.observed_size < 2 * MIB else 4)(at)


def wakeups(slowdowns):
    """The paper's model and its opposite. A wake-up alone is 10 µs late."""

    def model(power):
        return lambda at: {"latency": 10_000 * (slowdowns[at.observed_cpus] if at.stressors else 1) ** power}

    return model(1), model(-1)


def kernels(slowdown):
    """The paper's model and its opposite. A kernel alone copies 20,000 MB/s."""
    return (lambda at: {"bandwidth": 20_000 / slowdown(at)}), (
        lambda at: {"bandwidth": 20_000 * slowdown(at)}
    )


ON_A_XAVIER = {"alone": 1, "pva": 1.03, "cpus": 1.3, "dlas": 1.5, "cpus-and-pva": 1.58, "all": 2.18}
NO_GAIN = fig3([5000] * 8, copying=(40_000, 40_000, 20_000))
REPRODUCTIONS = [
    Reproduction("hesoc/fig3", TX2, fig3([4000, 6000, 6500, 7000, 17_000, 24_500]), NO_GAIN),
    Reproduction("hesoc/fig3", XAVIER, fig3([20 * GIB_S, *[18.5 * GIB_S] * 7]), NO_GAIN),
    *(Reproduction("hesoc/fig4", board, fig4, not_fig4) for board in (TX2, XAVIER)),
    *(Reproduction("hesoc/fig5", board, *latencies(fig5)) for board in (TX2, XAVIER)),
    Reproduction("hesoc/fig6", XAVIER, *two(fig6, not_fig6, (2 * MIB, 32 * MIB))),
    *(
        Reproduction("hesoc/fig7", board, *two(fig7, not_fig7, (512 * KIB, 32 * MIB)))
        for board in (NANO, TX2)
    ),
    Reproduction("hesoc/fig7-xavier", XAVIER, *two(if_loaded(1.05), if_loaded(2))),
    Reproduction("hesoc/fig8", TX2, *latencies(if_loaded(2.6))),
    Reproduction("hesoc/fig8-xavier", XAVIER, *latencies(if_loaded(12), (3 * MIB,))),
    Reproduction("hesoc/fig9", TX2, *latencies(fig9, (1536 * KIB, 32 * MIB))),
    *(
        Reproduction(f"hesoc/{name}", TX2, *wakeups({"a57": 8, "denver": 3.8}))
        for name in ("fig10", "fig10-gpu")
    ),
    Reproduction("hesoc/fig10-xavier", XAVIER, *wakeups({"carmel0": 3.8})),
    Reproduction("hesoc/fig11", NANO, *kernels(lambda at: 1.4 if at.stressors else 1)),
    Reproduction("hesoc/fig11", TX2, *kernels(lambda at: 1.66 if at.stressors else 1)),
    Reproduction(
        "hesoc/fig11-xavier", XAVIER, kernels(lambda at: ON_A_XAVIER[at.case])[0], kernels(if_loaded(2))[1]
    ),
]


@pytest.mark.parametrize("reproduction", REPRODUCTIONS, ids=str)
def test_the_papers_data_hold_its_claims_and_the_opposite_fails_them(reproduction):
    reproduction.check()
