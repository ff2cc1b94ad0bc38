"""An emulated board's kernel, root file system and headers, fetched once into the cache."""

import fcntl
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from memscope.errors import RunError
from memscope.machine.connection import QemuBoard
from memscope.resources import cache_folder
from memscope.targets.architectures import architecture
from memscope.targets.elf import is_elf
from memscope.targets.programs import call, require
from memscope.targets.qemu.debian import Archive, MissingPackageError
from memscope.targets.qemu.initramfs import system_archive
from memscope.targets.target import Say

_LAYOUT = 1
"""Raise it when the folder's contents change, so that older caches are ignored."""
FETCH_PROGRAMS = {"apt-get": "apt", "dpkg-deb": "dpkg"}

# Runs a program of another Debian release with that release's own C library.
_WRAPPER = """#!/bin/sh
program=$(readlink -f "$0")
root=${{program%/*}}/{up}
exec "$root/{loader}" --library-path "{libraries}" "$program.elf" {options}"$@"
"""
# Debian's native gcc names its assembler by a path in /usr/bin, where this machine's older one lies.
_OWN_TOOLS = """#!/bin/sh
program=$1
shift
case $program in /usr/bin/*) program=${0%/*}/${program##*/} ;; esac
exec "$program" "$@"
"""


@dataclass(frozen=True)
class Image:
    folder: Path

    @property
    def kernel(self) -> Path:
        return self.folder / "kernel"

    @property
    def initramfs(self) -> Path:
        return self.folder / "initramfs"

    @property
    def release(self) -> str:
        return (self.folder / "release").read_text()

    @property
    def tools(self) -> Path:
        """The headers and all that they need; it may be moved as a whole."""
        return self.folder / "tools"

    @property
    def headers(self) -> Path:
        return self.tools / f"usr/src/linux-headers-{self.release}"

    @property
    def compiler(self) -> Path | None:
        """The compiler that built the kernel, if this machine's is older."""
        return next(self.tools.glob("usr/bin/*-linux-gnu*-gcc-[0-9][0-9]"), None)


def fetch_image(board: QemuBoard, say: Say) -> Image:
    """The folder appears whole or not at all, and only one process fetches it."""
    boards = cache_folder() / "boards"
    image = Image(boards / f"{board.suite}-{board.debian}-{board.kernel}.{_LAYOUT}")
    if image.folder.is_dir():
        return image
    require("fetching an emulated board", FETCH_PROGRAMS)
    scratch = boards / f"{image.folder.name}.partial"
    try:
        boards.mkdir(parents=True, exist_ok=True)
        with (boards / f"{image.folder.name}.lock").open("w") as lock:
            say(f"Fetching linux-image-{board.kernel} of Debian {board.suite} into {boards}, once")
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not image.folder.is_dir():
                _fetch_into(image.folder, board, scratch)
    except OSError as error:
        raise RunError(
            f"the emulated board cannot be stored in {boards}: {error.strerror}",
            "Make room there, or name another folder in MEMSCOPE_CACHE.",
        ) from None
    return image


def _fetch_into(folder: Path, board: QemuBoard, scratch: Path) -> None:
    try:
        try:
            image = _assemble(board, scratch, updates=True)
        except MissingPackageError:
            # When a release's support ends, its security updates leave the mirrors before their index does.
            image = _assemble(board, scratch, updates=False)
        image.folder.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _assemble(board: QemuBoard, scratch: Path, *, updates: bool) -> Image:
    shutil.rmtree(scratch, ignore_errors=True)
    image = Image(scratch / "image")
    guest = Archive(scratch / "guest", board.suite, board.debian, updates=updates)
    own_arch = call(["dpkg", "--print-architecture"]).stdout.strip()
    host = (
        guest
        if own_arch == board.debian
        else Archive(scratch / "host", board.suite, own_arch, updates=updates)
    )

    # The numbered names change with each update; the metapackage knows the present one.
    headers = _named(guest.depends(f"linux-headers-{board.kernel}"), r"linux-headers-\d.*")
    release = headers.removeprefix("linux-headers-")
    needs = guest.depends(headers)
    common = _named(needs, r"linux-headers-.*-common.*")

    # From Debian 14 on, the image and the modules have packages of their own.
    parts = [each for each in guest.depends(f"linux-image-{release}") if each.endswith(release)]
    guest.unpack([f"linux-image-{release}", *parts], scratch / "kernel")
    guest.unpack(["busybox-static", "dropbear-bin"], scratch / "programs", with_dependencies=True)
    guest.unpack([headers, common], image.tools)
    (image.folder / "release").write_text(release)
    shutil.copyfile(
        next(file for file in (scratch / "kernel").rglob("vmlinu*") if file.is_file()), image.kernel
    )
    image.initramfs.write_bytes(system_archive(scratch / "programs", scratch / "kernel", release))

    # Debian's top Makefile names the real one, and from Linux 6.13 its own folder, by absolute paths.
    makefile = image.headers / "Makefile"
    sources = "$(realpath $(dir $(lastword $(MAKEFILE_LIST)))..)/"
    makefile.write_text(
        f"MS_SOURCES := {sources}\n" + makefile.read_text().replace("/usr/src/", "$(MS_SOURCES)")
    )
    tools = [_named(needs, r"linux-kbuild-.*"), *_newer_compiler(board, image)]
    host.unpack(tools, image.tools, with_dependencies=True)
    for unused in ("usr/share", "lib/modules", "usr/lib/modules"):
        shutil.rmtree(image.tools / unused, ignore_errors=True)
    _wrap_programs(image.tools)
    return image


def _named(packages: list[str], pattern: str) -> str:
    for package in packages:
        if re.fullmatch(pattern, package):
            return package
    raise RunError(
        f"none of the packages {', '.join(packages)} is like {pattern}",
        "Give connect.qemu.kernel the name of a metapackage's flavour, such as cloud-arm64.",
    )


def _newer_compiler(board: QemuBoard, image: Image) -> list[str]:
    """The kernel's gcc package, if ours is older: the kernel's configuration may use newer flags."""
    arch = architecture(board.debian)
    wanted = re.search(r"^CONFIG_GCC_VERSION=(\d+)", (image.headers / ".config").read_text(), re.MULTILINE)
    if wanted is None or shutil.which(f"{arch.prefix}gcc") is None:
        return []
    major = int(wanted[1]) // 10000
    present = re.match(r"\d*", call([f"{arch.prefix}gcc", "-dumpversion"]).stdout)
    if present and int(present[0] or 0) >= major:
        return []
    return [f"gcc-{major}" if arch.native else f"gcc-{major}-{arch.triple.replace('_', '-')}"]


def _with_own_tools(gcc: Path) -> str:
    """The option that has it run the programs beside it."""
    script = gcc.with_name("own-tools")
    script.write_text(_OWN_TOOLS)
    script.chmod(0o755)
    return '-wrapper "${program%/*}/own-tools" '


def _wrap_programs(root: Path) -> None:
    """Makes the unpacked programs independent of this machine's libraries, which may be older."""
    loader = next(
        path for top in ("lib", "usr/lib") for path in (root / top).glob("*-linux-gnu*/ld-linux*.so*")
    )
    libraries = ":".join(f"$root/{top}/{loader.parent.name}" for top in ("lib", "usr/lib"))
    places = ("usr/bin/*", "usr/lib/linux-kbuild*/**/*", "usr/lib*/gcc*/**/*")
    for path in {path for place in places for path in root.glob(place)}:
        if path.is_symlink() or not path.is_file() or ".so" in path.name or not os.access(path, os.X_OK):
            continue
        if not is_elf(path):
            continue
        path.rename(f"{path}.elf")
        up = os.path.relpath(root, path.parent)
        is_native_gcc = re.search(r"-gcc-[0-9]+$", path.name) and os.path.lexists(path.with_name("as"))
        options = _with_own_tools(path) if is_native_gcc else ""
        path.write_text(
            _WRAPPER.format(up=up, loader=loader.relative_to(root), libraries=libraries, options=options)
        )
        path.chmod(0o755)
        # Debian's modpost starts the variant whose name is its own plus a suffix.
        if ".real-" in path.name:
            path.with_name(path.name.replace(".real-", ".elf.real-")).symlink_to(path.name)
