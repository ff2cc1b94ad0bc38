"""The original module's flushes, in a made-up file."""

import pytest

from memscope.results.storage import load_dataset
from tests.campaign.user import memscope
from tests.report.synthetic import chart

NOTE = "they compare only with read-flush-next"


def imported(path, observed, stress, elapsed):
    lines = ["=== Current Experiment ==="]
    for role, access in (("OBSERVED", observed), ("INTERFERENCE", stress)):
        lines += [f"{role}:", "Map Type: MAP_CACHE", f"Access Type: ACCESS_{access}"]
        lines += ["Buffer Size: 0x8000", "Pool ID: 1"]
    times = f"Start (ns): 0; End (ns): {elapsed}; Diff (ns): {elapsed};"
    lines += [f"Active Cores: {count}; {times} Bytes R: 32768; Bytes W: 0;" for count in range(4)]
    path.with_suffix(".txt").write_text("\n".join(lines) + "\n")
    done = memscope("import", path.with_suffix(".txt"), "-o", path)
    assert done.status == 0, done.err
    return path


@pytest.mark.parametrize(
    ("observed", "stress", "is_noted"),
    [("BW_READ_NT", "BW_READ", True), ("BW_READ", "BW_WRITE_NT", True), ("BW_READ", "BW_WRITE", False)],
)
def test_compare_and_a_caption_say_that_a_flush_may_be_another_loop(tmp_path, observed, stress, is_noted):
    one, other = (imported(tmp_path / f"{time}.nc", observed, stress, time) for time in (10**6, 10**7))
    compared = memscope("compare", one, other, "--figure", tmp_path / "compare.png")
    assert (NOTE in " ".join(compared.out.split())) == is_noted
    assert (NOTE in " ".join(chart(tmp_path, "", load_dataset(one)).notes)) == is_noted
