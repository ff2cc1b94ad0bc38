"""Lines as the shell gets them: they report what they used to hide, and do nothing else differently."""

import os
import random
import shutil
import subprocess

import pytest

from memscope.activities.shell.watch import watched

SHELLS = {"dash": ["dash"], "ash": ["busybox", "sh"], "bash": ["bash", "--posix"]}
FAILING = [
    "cat absent | sort >/dev/null",
    "yes | head -1 | false; true",
    "false | yes | head -1",
    "true | false | true",
    "exit 3 | cat",
    "exec false | cat",
    "set -e; false | cat",
    "sh -c 'kill -SEGV $$' | cat",
    "true && false 2>/dev/null | cat && true",
    "false | cat || exit 1",
    "true || true; false | cat",
    "(false | cat); true",
    'echo "$(false | cat)"',
    "echo `false | cat`",
    "echo $(true | false)",
    "for i in 1 2; do true | test $i = 2; done",
    "if true; then false | cat; fi",
    "f() { false | cat; }; f",
    "case a in (a|b) false | cat;; esac",
    "false <<EOF | cat\na | b )\nEOF\ntrue",
    "false |\n  # why\n  cat",
    "false & wait",
    "(false & wait); true",
    "true | false & wait",
    'false & a=$!; true & b="$!"; wait $a "$b"',
]
SOUND = [
    "yes | head -1",
    "yes | head -1 && echo next",
    "seq 200000 | cat | head -1; echo next",
    "{ yes | cat; true; } | head -1",
    "false | cat || true",
    "false | cat && echo next || :",
    "{ false | cat; true; } || true",
    "{ false || true; } | cat",
    "false || true & wait",
    "false & wait $! || true",
    "if false | true; then echo last; fi",
    "! true | false",
    "while false | false; do :; done",
    "echo a | grep b && echo found; true",
    "echo a | grep b; echo $?",
    "has() { echo a | grep b; }; if has; then echo found; fi",
    "false; echo $? | cat",
    "set -- a b; echo \"$#\" 'x\\ty' | cat",
    "set -eu; echo a | (cat; cat) | cat",
    "set -e; { echo a; false; echo b; } | cat || true",
    "cat <<-'E' | sort\n\tb | false\n\ta $(\n\tE\necho done",
    "echo $((4 | (1))) ${absent:-a|b} | cat # | false",
    "sleep 30 & kill $!; wait",
    "sleep 30 & id=$!; kill -9 $id; wait",
]
UNCHANGED = [
    "sort words >/dev/null 2>&1",
    "echo 'a | b' \"c | d &\" e\\|f",
    "false || true",
    "true && true",
    "case a in a|b) true;; esac",
    "echo a >|file",
    "echo $((1 | 2)) ${a:-b|c} # d | e",
    "cat <<E\na | b &\nE",
    "echo 'open",
]


@pytest.fixture(params=SHELLS)
def run(request, tmp_path):
    shell = SHELLS[request.param]
    if not shutil.which(shell[0]):
        pytest.skip(f"{shell[0]} is not installed")

    def run(line):
        reports = tmp_path / "reports"
        reports.write_text("")
        variables = os.environ | {"MEMSCOPE_FAILURES": str(reports)}
        done = subprocess.run([*shell, "-c", line], cwd=tmp_path, env=variables, capture_output=True)
        return done.returncode, done.stdout, reports.read_text()

    return run


def test_a_failure_that_the_shell_hides_is_reported(run):
    for line in FAILING:
        assert run(line)[0] == 0, line
        status, _, reports = run(watched(line, redirects_both=True))
        assert (status, len(reports.splitlines()) > 0) == (0, True), line


def test_a_sound_line_reports_nothing_and_keeps_its_output_and_status(run):
    for line in SOUND:
        assert run(watched(line, redirects_both=True)) == run(line), line


@pytest.mark.parametrize("line", UNCHANGED)
def test_a_line_that_hides_nothing_is_left_alone(line):
    assert watched(line, redirects_both=False) == line


@pytest.mark.parametrize("run", ["dash"], indirect=True)
def test_under_dash_a_redirection_of_both_outputs_is_a_job_in_the_background(run):
    line = "ls /no/such &> /dev/null; wait"
    assert run(watched(line, redirects_both=False))[2] == "background 2\n"
    assert watched(line, redirects_both=True) == line


@pytest.mark.parametrize("run", ["ash", "bash"], indirect=True)
def test_a_line_beyond_posix_has_its_shells_pipefail(run):
    assert run(watched("[[ a ]] && false | cat", redirects_both=True))[0] == 1


def random_line(chance, depth=0):
    """It always prints the same, and touches no file. Functions are named by depth, so none can recurse."""
    simple = ("echo a", "true", "false", "echo 'b | c' \\;", 'echo "$?"', "x=1", "cat </dev/null", "(exit 3)")
    forms = (
        *(
            "{} | cat",
            "{{ {}; }} | sort",
            "{} && {}",
            "{} || {}",
            "{}; {}",
            "{}\n{}",
            "( {} )",
            "! {{ {}; }}",
        ),
        *('echo "$( {} )"', "if {}; then {}; fi", "for i in 1 2; do {}; done", "case a in (a) {};; esac"),
        *(
            "f{depth}() {{ {}; }}; f{depth}",
            "{{ {}; }} >/dev/null & wait",
            "{} # ) |\n{}",
            "cat <<E &&\n) | (\nE\n{}",
        ),
    )
    if depth == 3 or chance.random() < 0.1:
        return chance.choice(simple)
    return chance.choice(forms).format(*(random_line(chance, depth + 1) for _ in range(2)), depth=depth)


def test_random_lines_report_a_failure_or_keep_their_output_and_status(run):
    chance = random.Random(1)
    lines = [random_line(chance) for _ in range(30)]
    outcomes = {line: run(new) for line in lines if (new := watched(line, redirects_both=True)) != line}
    unreported = {line: outcome for line, outcome in outcomes.items() if not outcome[2]}
    assert len(unreported) > 5
    assert unreported == {line: run(line) for line in unreported}


def test_a_mistyped_line_is_still_all_there():
    chance = random.Random(1)
    for _ in range(500):
        line = random_line(chance)
        at = chance.randrange(len(line))
        line = line[:at] + chance.choice([*"()'\"`$&|;<>{}#\\\n", "", "$((", "${"]) + line[at + 1 :]
        rest = iter(watched(line, redirects_both=True))
        assert all(character in rest for character in line), line
