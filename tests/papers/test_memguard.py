"""MemGuard's findings, from its three tables and the rates that its text gives for Figure 2."""

import pytest

from tests.papers.rig import Reproduction, inverted

CASES = (
    "unregulated",
    "both at 20",
    "250 beside 20",
    "20 beside 250",
    "250 beside 20, best effort",
    "20 beside 250, best effort",
)
# Seconds of decoding.
TABLE_I = dict(zip(CASES, (60.318, 313.313, 58.836, 276.001, 59.881, 95.619), strict=True))
TABLE_II = dict(zip(CASES, (62.112, 386.893, 57.947, 312.014, 60.911, 97.665), strict=True))
# A frame's time, taken as µs.
TABLE_III = {"alone": 78_033, "unregulated": 148_207, "limited": 81_014}
# The shipped descriptor is of three revisions, and the device tree tells which this is.
R0 = {"model": "ARM Juno development board (r0)"}


def counted(record, samples):
    """An `edit` by which the regulator has counted the value `used`, in MB/s, for the observed guest."""
    lists = dict.fromkeys(("rate", "reclaimed", "best_effort", "forgiven", "held"), [0] * len(samples))
    lists |= {"span": [10**9] * len(samples), "used": [round(each["used"] * 1e6) for each in samples]}
    account = {"role": "observed", "cpus": [1], "follows": True, **lists}
    record["regulation"] = {"period": 10**6, "accounts": [account]}


def fig2(at):
    return {"bandwidth": 590 if at.regulator_reclaim else 240}


def fig7(at):
    """The paper's text says only that a shared core limits both."""
    return {"response": 1e8, "used": 2000 if at.case == "alone" else 1000, "edit": counted}


def decoding(table):
    def model(at):
        return {"response": table[at.case] * 1e9}

    return model, inverted(model, response=1e11)


def table3(at):
    return {"response": TABLE_III[at.case] * 1000}


REPRODUCTIONS = [
    Reproduction("memguard/fig2", "juno", fig2, inverted(fig2, bandwidth=400), facts=R0),
    Reproduction("memguard/fig7", "juno", fig7, inverted(fig7, used=1500)),
    Reproduction("memguard/table1", "juno", *decoding(TABLE_I)),
    Reproduction("memguard/table2", "juno", *decoding(TABLE_II)),
    Reproduction("memguard/table3", "juno", table3, inverted(table3, response=1e8)),
]


@pytest.mark.parametrize("reproduction", REPRODUCTIONS, ids=str)
def test_the_papers_data_hold_its_claims_and_the_opposite_fails_them(reproduction):
    reproduction.check()
