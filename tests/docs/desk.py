"""A folder in which the manual's commands are typed, with the files that they take for granted."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomli_w

from tests.campaign.user import Done, memscope
from tests.docs.shown import SHOWN, TOP
from tests.shared_data import shared_data

_PIP = "pip install --dry-run --no-deps --no-index --no-build-isolation"
_BRIEF_PAGES = "memscope pages --time 30 -- './planted 32 2000000'"
# All that differs between what the manual shows and what is run, in this order.
REPLACEMENTS = {
    # Placeholders.
    r" \[FILE\]": "",
    r"(?<=--device-tree )FILE": "system.dtb",
    r"\bFILE\b": "fig4",
    r"(?<=setup )(P|NAME)\b": "qemu-arm64",
    r"(?<=load )P\b": "zcu102 --ssh root@board",
    r"(?<= )P\b": "host",
    r"\bDIR\b": "/",
    r"\bPROFILE\b": "results/characterize/host",
    r"\bTASKS\b": "planner.toml",
    # A test neither installs nor starts the tests: these only show that the target or package exists.
    r"^make (?=quick|test|lint|format|bench)": "make --dry-run ",
    r"^\.ci/run": "sh -n .ci/run",
    r"^pytest ": "pytest --collect-only -q ",
    r"^pip install (?='?\.)": f"{_PIP} ",
    r"^sudo apt install( linux-headers-\$\(uname -r\))?": "dpkg-query --show",
    r"^make run": "make --old-file=.venv/product run",
    # Less of the same.
    r"^(memscope platform verify\b.*)": r"\1 --only delay",
    r"4\*LLC": "2*L2",
    r'(size|to) = "memory"': r'\1 = "2*L2"',
    r'to = "128M"': 'to = "1M"',
    r"(?<=-[tl] )5000": "50",
    r"^(snakemake (?!.*--config).*)": r"\1 --config",
    r"^(snakemake (?!.*campaign=).*)": r"\1 campaign=fig4",
    r'^(memscope worst-case \S+)( --time ".*")?$': r'\1 --time "30 s"',
    r"^memscope pages (--time 60 )?-- \./planted$": _BRIEF_PAGES,
    r"^(MEMSCOPE_PLACEMENT=.*\./planted)$": r"\1 32 2000000",
    # `place` refuses a deadline that a slow machine misses.
    r'(?<="vga" }\ndeadline = )"40 ms"': '"40 s"',
    # The emulated board has no cpufreq, power switch or cache event, and its headers are here.
    r"(rpi5|jetson-orin) --ssh \w+@board": "board.yaml --ssh root@board",
    r"pdu reboot 3": "false",
    r"11 17 0 0": "11 0 0 0",
    r"(?<=load )zcu102(?= --ssh)": "board.yaml",
    r"(?<=run memguard/deadline).*": " --platform regulated.yaml",
    r"(?<=platform[ =])zcu102(?= (--)?ssh)": "zcu102.yaml",
    # An emulator takes most of the default period to start the next one.
    r"^cd /sys/kernel/debug/memguard$": r"\g<0>; echo 'period 50 ms' > settings",
    r"pidof qemu-system-aarch64": "pidof dropbear | cut -d' ' -f1",
    r"^ssh ": "ssh -F ~/.ssh/config ",
    # This machine has no scratchpad.
    r"(campaign check fig8)$": r"\1 --platform zcu102",
    # The cluster of tests/workflow.
    r"\bn0(?=\d)": "n",
    r"--node=n\{01\.\.08\}": "--node=n{1..2}",
    r"(?<=-w )NAME": "n1",
    r"partition: bench": "partition: lab",
    r"constraint: zen3": "constraint: old|new",
}
_PROGRAMS = re.compile(
    r"(\w+=\S+ )*(memscope|snakemake|make|pytest|pip install --dry-run|dpkg-query|sh -n|srun|ssh -F"
    r"|cc|\./\w+|gzip|cyclictest|dtc|fdtoverlay) "
)
# For these, the status 1 is a verdict on the machine.
_JUDGES = re.compile(
    r"memscope (compare|explain|platform verify|campaign run gate\.toml|characterize --check"
    r"|place .*--verify)"
)
_EMPTY = "templates/harness/*.c templates/heap/*.c templates/harness/tasks/empty.c"
# What makes each file that a command names and that the manual leaves to the reader.
_MAKERS = {
    "mine.toml": "memscope campaign new mine.toml",
    "before": "memscope campaign run fig4 --results before",
    "baseline": "memscope campaign run gate.toml --results baseline",
    "after": "memscope campaign run fig4 --results after",
    "results/characterize/host": "memscope characterize",
    "results/pages/planted/host": _BRIEF_PAGES,
    "./planted 32 2000000": "cc -O2 -g docs/examples/planted.c -o planted",
    "profile.dtso": "memscope characterize",
    "all.html": "snakemake --cores 2 --config campaign=fig4",
    "./empty": f"cc -O2 -static -pthread -I templates/harness {_EMPTY} -lm -o empty",
    "system.dtb": "dtc -q -O dtb -o system.dtb zynqmp.dts",
    "board.dtb": "dtc -q -O dtb -o board.dtb zynqmp.dts",
    "old.nc": "memscope import results.txt -o old.nc --platform zcu102",
    "mlc.nc": "memscope import mlc.txt -o mlc.nc",
}
_SAVED = {
    "zynqmp.dts": ("devicetree", "zynqmp.dts"),
    "results.txt": ("results", "memscope-debugfs-results.txt"),
    "mlc.txt": ("results", "mlc-icelake.txt"),
    "rock5b.txt": ("boards", "4qJG.txt"),
}


def replaced(text: str) -> str:
    for pattern, replacement in REPLACEMENTS.items():
        text = re.sub(pattern, replacement, text)
    return text


def abridged(text: str) -> str:
    campaign = tomllib.loads(replaced(text))
    for experiment in campaign.get("experiment", {}).values():
        experiment["samples"] = 2
        if not experiment.get("timeline"):
            experiment["rounds"] = 1
        if "sense" in experiment:
            experiment["sense"] = "200 ms"
        if "regulator" in experiment or "timeline" in experiment:
            experiment.setdefault("regulator", {})["period"] = "20 ms"
    return tomli_w.dumps(campaign)


def is_known(command: str) -> bool:
    return bool(_PROGRAMS.match(command))


class Desk:
    """It is the working folder, and the home. Its `campaigns/` hides the shipped ones with briefer copies."""

    def __init__(self, folder: Path, patch: pytest.MonkeyPatch) -> None:
        self.folder, self._made = folder, set()
        self.prefix: list[str] = []
        """What each command is run by. With one, memscope too is a process of its own."""
        for name in ("Makefile", "Snakefile", "pyproject.toml", ".ci", "profiles", "templates"):
            (folder / name).symlink_to(TOP / name)
        (folder / ".venv").symlink_to(sys.prefix)
        for name in ("campaigns", "docs/examples"):
            shutil.copytree(TOP / name, folder / name)
        for file in folder.glob("[cd]*/**/*.toml"):
            file.write_text(abridged(file.read_text("utf-8")), "utf-8")
        shutil.copytree(folder / "docs/examples", folder, dirs_exist_ok=True)
        for name in ("words.txt", "big.file"):
            shutil.copy(TOP / "README.md", folder / name)
        self.write("my-program", "#!/bin/sh\nsort words.txt >/dev/null\nsleep 0.02\n").chmod(0o755)
        (folder / "profile.dtso").symlink_to("results/characterize/host/profile.dtso")
        fragment = next(each for each in SHOWN if (each.page, each.language) == ("boards.md", "dts"))
        self.write("pools.dtsi", fragment.text)
        self.reach_only(None)
        patch.chdir(folder)
        patch.setenv("XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")))
        patch.setenv("HOME", str(folder))
        patch.setenv("PATH", f"{folder}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}")
        patch.setenv("PYTHONPATH", str(TOP))
        for name in ("SSH_AUTH_SOCK", "MAKEFLAGS"):
            patch.delenv(name, raising=False)

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, "utf-8")
        return self.folder / name

    def reach_only(self, options: str | None) -> None:
        """Whatever host a command names, SSH goes where these options say, or nowhere."""
        self.write(".ssh/config", f"Host *\nBatchMode yes\n{options or 'ProxyCommand false'}\n")

    def open_at(self, page: str) -> None:
        """Saves the page's blocks that begin with a file's name."""
        for each in SHOWN:
            if each.page == page and (name := re.match(r"# (\S+\.(toml|yaml))\n", each.text)):
                self.write(name[1], (abridged if name[2] == "toml" else replaced)(each.text))

    def provide(self, words: list[str]) -> None:
        for word in words:
            if word in _SAVED and not (self.folder / word).exists():
                shutil.copy(shared_data(*_SAVED[word]), self.folder / word)
            if word in _MAKERS:
                self.type(_MAKERS[word])

    def type(self, command: str) -> str:
        """Runs a command that must succeed, and gives its output."""
        assert is_known(command), f"tests/docs/desk.py does not know how to run: {command}"
        if command in self._made:
            return ""
        words = shlex.split(command)
        outputs = re.findall(r" (?:-o|--report) (\S+)", command)
        self.provide([word for word in words if _MAKERS.get(word) != command])
        done = self._run(command, words)
        if enough := re.search(r"--time: (?s:.*)Give at least (.*)\.", done.err):
            return self.type(re.sub(r'--time ".*"', f'--time "{enough[1]}"', command))
        verdict = done.status in (1, 3) and _JUDGES.match(command) and done.out
        assert done.status == 0 or verdict, f"{command}\n{done.out}{done.err}"
        assert "does not provide the extra" not in done.err
        for name in (*outputs, *re.findall(r"(?m)^Report: (.*)", done.out)):
            assert (self.folder / name).stat().st_size
        if command in _MAKERS.values():
            self._made.add(command)
        return done.out

    def _run(self, command: str, words: list[str]) -> Done:
        if words[0] == "memscope" and not self.prefix and not re.search(r"[|>{$]", command):
            return memscope(*words[1:])
        if words[0] == "cyclictest" and not shutil.which("cyclictest"):
            pytest.skip("only `make bench` installs cyclictest")
        done = subprocess.run(
            [*self.prefix, "bash", "-e", "-o", "pipefail", "-c", command],
            cwd=TOP if words[0] in ("pip", "pytest") else self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1200,
        )
        return Done(done.returncode, done.stdout, done.stderr)
