"""A user who is not root, for tests that root runs. Any other user stays who they are."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

NOBODY = 65534


@contextmanager
def open_folder():
    """Others cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory(prefix="memscope-test-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def as_another_user():
    """What to put before a command. Where Python lies in root's home, the user may also read that."""
    if os.geteuid():
        return []
    plain = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    for prefix in (plain, [*plain, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]):
        trial = [*prefix, "env", sys.executable, "-c", "import xarray"]
        if subprocess.run(trial, capture_output=True, cwd="/").returncode == 0:
            return prefix
    pytest.skip("only root can run this Python")


def users_folder(path):
    path.mkdir(exist_ok=True)
    if os.geteuid() == 0:
        os.chown(path, NOBODY, NOBODY)
    return path
