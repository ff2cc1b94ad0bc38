"""Builds tasks with the real compilers, and drives them as the agent does."""

import atexit
import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HARNESS = ROOT / "templates" / "harness"
HEAP = sorted((ROOT / "templates" / "heap").glob("*.c"))
KNOWN = Path(__file__).with_name("known.c")
EMPTY = HARNESS / "tasks" / "empty.c"
STRICT = ("-O2", "-Wall", "-Wextra", "-Werror", "-pthread")
CROSS = {
    "aarch64-linux-gnu-gcc": "qemu-aarch64",
    "arm-linux-gnueabihf-gcc": "qemu-arm",
    "riscv64-linux-gnu-gcc": "qemu-riscv64",
}


@cache
def _folder():
    folder = Path(tempfile.mkdtemp(prefix="memscope-tasks-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder)
    return folder


@cache
def objects(compiler, *flags):
    folder = Path(tempfile.mkdtemp(dir=_folder()))
    # Apart, since files of the two may have the same name.
    for name, sources in {"harness": HARNESS.glob("*.c"), "heap": HEAP}.items():
        (folder / name).mkdir()
        subprocess.run([compiler, *STRICT, *flags, "-c", *sources], cwd=folder / name, check=True)
    return sorted(folder.glob("*/*.o"))


@cache
def program(*words, compiler="cc"):
    descriptor, path = tempfile.mkstemp(dir=_folder())
    os.close(descriptor)
    subprocess.run([compiler, *STRICT, *words, "-o", path], check=True)
    Path(path).chmod(0o755)
    return path


def task(source, *flags, compiler="cc"):
    return program(
        "-static", f"-I{HARNESS}", *flags, source, *objects(compiler, *flags), "-lm", compiler=compiler
    )


def run(*words, **options):
    return subprocess.run(
        [str(word) for word in words], capture_output=True, text=True, timeout=60, **options
    )


@contextmanager
def driven(binary, *words, before=(), **options):
    """Yields the process, and the agent's end of its socket as a text file."""
    ours, theirs = socket.socketpair()
    ours.settimeout(60)
    command = [*before, binary, "--driven", *map(str, (theirs.fileno(), *words))]
    with ours, ours.makefile("rw") as agent:
        with theirs:
            process = subprocess.Popen(command, pass_fds=[theirs.fileno()], **options)
        try:
            yield process, agent
        finally:
            process.kill()
            process.wait()


def go(agent):
    agent.write("g")
    agent.flush()


def converse(binary, *words, **options):
    """Returns the exit status, and every line that the task sent."""
    with driven(binary, *words, **options) as (process, agent):
        lines = [agent.readline()]
        if lines == ["ready\n"]:
            go(agent)
        lines += agent.readlines()
        return process.wait(60), [line.rstrip("\n") for line in lines]


def measure(binary, *words, **options):
    status, lines = converse(binary, *words, **options)
    assert (status, lines[:2], len(lines)) == (0, ["ready", "done"], 3), lines[-1][:500]
    return json.loads(lines[2])
