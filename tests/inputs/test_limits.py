"""Files that would exhaust the machine are refused within a cap on memory and on CPU time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.results.importers.made_up_logs import random_reads

SMALL = '[experiment.e]\nobserved = { access = "read", size = "4K" }\n'
CHECK = "campaign check c.toml --platform zcu102"
SHOW, PLACE, IMPORT = "platform show a.yaml", "characterize --check p.json", "import r.csv -o r.nc"
FROM = "characterize --from log.txt"
FILES = {FROM: "log.txt", CHECK: "c.toml", SHOW: "a.yaml", PLACE: "p.json", IMPORT: "r.csv"}
RANGES = "".join(f"{key} = {{ from = 5, to = 1004 }}\n" for key in ("samples", "passes", "seed"))
COMMAND = "[experiment.e.observed]\ncommand = "
CASES = {
    "dotted key": (CHECK, lambda: "a." * 400_000 + "a = 1", "nest more than 32"),
    "dotted header": (CHECK, lambda: "[" + '"a" . ' * 100_000 + "a]", "nest more than 32"),
    "dotted inline": (CHECK, lambda: "x = {" + "a." * 400_000 + "a = 1}", "nest more than 32"),
    "brackets": (CHECK, lambda: "a = " + "[" * 400_000, "nest more than 32"),
    "billion": (CHECK, lambda: SMALL + RANGES, "1,000,000,000 points"),
    "cases": (
        CHECK,
        lambda: (
            f"{SMALL}seed = {list(range(50_000))}\n" + "".join(f"cases.{n} = {{}}\n" for n in range(20_000))
        ),
        "1,050,000 values",
    ),
    "many faults": (CHECK, lambda: f"figure = {[1] * 300_000}\n{SMALL}", "should be a table"),
    "long value": (CHECK, lambda: f'{SMALL}duration = "{"a" * 900_000}"', "is not a time"),
    "long command": (CHECK, lambda: f'{COMMAND}"{"a|" * 400_000}a"', "the limit is 128 KiB"),
    "long path": (CHECK, lambda: f'{COMMAND}"a"\nplacement = "{"#" * 900_000}"', "the limit is 4,095"),
    "long set": (CHECK, lambda: f'{COMMAND}"a"\ncolours = "{"0-8000," * 100_000}1"', "neither a set nor"),
    "long name": (CHECK, lambda: f'{SMALL}metric = "{"a" * 900_000}"', "cannot be judged by"),
    "many runs": (FROM, lambda: random_reads() * 65, "65 clusters or runs; the limit is 64"),
    "aliases": (
        SHOW,
        lambda: "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
        "more than 20,000 values",
    ),
    "loop": (SHOW, lambda: "extends: a.yaml", "extend each other"),
    "deep JSON": (PLACE, lambda: "[" * 1_000_000, "nest too deep"),
    "large JSON": (PLACE, lambda: "[" + "{}," * 3_000_000, "the limit is 8 MiB"),
    "faulty JSON": (PLACE, lambda: '{"format": 1, "warnings": [' + "1," * 3_000_000 + "1]}", "is missing"),
    "many lines": (IMPORT, lambda: "\n" * 20_000_000, "20,000,000 lines"),
    "long line": (IMPORT, lambda: "a," * 10_000_000, "20,000,000 characters"),
}
# The cap on memory is counted from what the libraries have taken.
CAPPED = """
import json, os, resource, sys
import memscope.decisions.characterize.survey
from tests.campaign.user import memscope
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + (400 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
outcomes = {}
for folder, command in json.load(sys.stdin).items():
    os.chdir(folder)
    outcomes[os.path.basename(folder)] = memscope(*command.split())
print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    top, commands = tmp_path_factory.mktemp("limits"), {}
    for case, (command, content, _) in CASES.items():
        (top / case).mkdir()
        (top / case / FILES[command]).write_text(content())
        commands[str(top / case)] = command
    done = subprocess.run(
        [sys.executable, "-c", CAPPED],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        input=json.dumps(commands),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_in_a_few_lines(outcomes, case):
    status, _, message = outcomes[case]
    assert (status, CASES[case][2] in message, len(message) < 1000) == (2, True, True), message[:1000]
