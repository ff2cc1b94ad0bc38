"""Asks the target what it has, while a campaign is planned."""

from collections.abc import Callable

from memscope.targets.shell import with_variables
from memscope.targets.target import Target

Lookup = Callable[[str], bytes | None]
"""The start of the program that the target's shell finds by a name: empty for a built-in, None for none."""
FILE = "file:"
"""Before a path, asks a `Lookup` for that file's checksum: empty for a device, None if nothing is there."""
SHELL = "shell:"
"""Before a line, asks a `Lookup` what `/bin/sh` prints for it."""
FOLDER = "folder:"
"""Before a path, asks a `Lookup` for that folder: empty if it is one, and else None."""
HERE = "here:"
"""Asks a `Lookup` whether the target is the machine that memscope runs on: empty if so, and else None."""

HEAD = 4096
_LOOK_UP = f"""
case $name in {FILE}*) path=${{name#{FILE}}}; [ -f "$path" ] && md5sum <"$path"; [ -e "$path" ]; exit ;; esac
case $name in {SHELL}*) exec /bin/sh -c "${{name#{SHELL}}}" ;; esac
case $name in {FOLDER}*) [ -d "${{name#{FOLDER}}}" ]; exit ;; esac
path=$(command -v -- "$name") || exit 1
case $path in /*) dd if="$path" bs={HEAD} count=1 2>/dev/null ;; esac
exit 0
"""


def lookup_on(target: Target) -> Lookup:
    def lookup(name: str) -> bytes | None:
        if name == HERE:
            return b"" if target.is_local else None
        done = target.run(with_variables(_LOOK_UP, name=name))
        return None if done.status else done.stdout

    return lookup
