"""Builds the agent and the module from generated sources, here or on the board."""

import os
import re
import secrets
import shlex
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from memscope.build.headers import Headers
from memscope.build.sources import write_sources
from memscope.build.toolchain import Compiler, Toolchain
from memscope.build.vermagic import check_fit
from memscope.errors import RunError
from memscope.machine.model import Machine
from memscope.resources import optional_cache
from memscope.targets.architectures import architecture
from memscope.targets.local import LocalTarget
from memscope.targets.programs import install_command, last_lines
from memscope.targets.scratch import scratch_folder
from memscope.targets.shell import with_variables
from memscope.targets.target import Target

_BUILD_TIME = 1800
_PLAIN_PATH = re.compile(r"[A-Za-z0-9_./+-]+")
_ERROR = re.compile(r"\b(?:error|Error|ERROR): |undefined reference|cannot find|No such file|not found")
_NO_CXX = re.compile(
    r"cc1plus.*(No such file|not found)|C\+\+ compiler not installed"
    r"|(cannot find|unable to find library) -lstdc\+\+"
)

# The product goes to stdout and the log to stderr. Variables of an outer make, or of a vendor's SDK, must
# not steer this build. tar's -m keeps make from trusting the clock of a board that thinks it is 1970.
_BUILD = """
unset MAKEFLAGS MFLAGS MAKELEVEL CFLAGS CPPFLAGS LDFLAGS KCFLAGS KBUILD_OUTPUT LLVM
mkdir "$work" && cd "$work" && tar -xmf "$sources" || exit
trap 'cd / && rm -rf "$work"' EXIT
jobs=$(nproc 2>/dev/null || echo 1)
echo "+ $command" >&2
eval "$command" >&2 && cat "$product"
"""


@dataclass(frozen=True)
class _Job:
    product: str
    command: str
    on_board: bool
    own_library: bool = False
    """The compiler's C library is an SDK's, which no package of this machine adds to."""


def build(
    folder: Path,
    toolchain: Toolchain,
    machine: Machine,
    target: Target,
    programs: Sequence[str] = (),
    only: Collection[str] | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> None:
    """Builds `folder/src` into `agent`, `programs` and the kernel port's `memscope.ko`, with `build.log`.

    `only` names the sources, where a user may have put other files among them. `meanwhile` is called while
    the compilers work.
    """
    for stale in ("agent", "memscope.ko"):
        (folder / stale).unlink(missing_ok=True)
    with _plain_folder() as scratch:
        names = only or [path.name for path in (folder / "src").iterdir()]
        sources = _packed(folder / "src", names, scratch)
        jobs = [_user_job("agent", toolchain.agent, scratch)]
        if toolchain.module and toolchain.headers:
            jobs.append(_module_job(toolchain.module, toolchain.headers, machine, scratch))
        jobs += [_user_job(program, toolchain.agent, scratch) for program in programs]
        outcomes = _run(jobs, sources, target, meanwhile)
    (folder / "build.log").write_text("\n".join(log for _, log in outcomes), encoding="utf-8")
    for job, (product, log) in zip(jobs, outcomes, strict=True):
        if not product:
            raise _failure(job, log, folder, machine)
    if toolchain.headers and machine.kernel:
        check_fit(outcomes[1][0], machine.kernel, target, toolchain.headers.folder)
    # The agent is written last, since its presence marks the build as complete.
    for job, (product, _) in reversed(list(zip(jobs, outcomes, strict=True))):
        part = folder / f"{job.product}.part"
        part.write_bytes(product)
        part.chmod(0o644 if job.product == "memscope.ko" else 0o755)
        part.replace(folder / job.product)


def build_alone(
    product: str, files: Mapping[str, str], compiler: Compiler, machine: Machine, target: Target
) -> bytes:
    """One product of the Makefile among `files`, without an agent."""
    with _plain_folder() as scratch:
        write_sources(files, scratch / "src")
        sources = _packed(scratch / "src", files, scratch)
        job = _user_job(product, compiler, scratch)
        ((content, log),) = _run([job], sources, target)
    if not content:
        raise _failure(job, log, None, machine)
    return content


def _packed(folder: Path, names: Iterable[str], scratch: Path) -> Path:
    sources = scratch / "sources.tar"
    with tarfile.open(sources, "w", format=tarfile.GNU_FORMAT, dereference=True) as archive:
        for name in sorted(names):
            archive.add(folder / name, name, filter=_source_only)
    return sources


def _run(
    jobs: Sequence[_Job], sources: Path, target: Target, meanwhile: Callable[[], None] = lambda: None
) -> list[tuple[bytes, str]]:
    """Each job's product, which is empty if it failed, and its log."""
    here = LocalTarget("this machine", may_ask_for_sudo=False)
    remote = target.push({sources.name: sources}) if any(job.on_board for job in jobs) else ""

    def run(job: _Job) -> tuple[bytes, str]:
        where, base = (target, remote) if job.on_board else (here, str(sources.parent))
        script = with_variables(
            _BUILD,
            work=f"{base}/{job.product}-{secrets.token_hex(4)}",
            sources=f"{base}/{sources.name}",
            command=job.command,
            product=job.product,
        )
        done = where.run(script, timeout=_BUILD_TIME)
        return b"" if done.status else done.stdout, done.stderr

    with ThreadPoolExecutor(1 if all(job.on_board for job in jobs) else 2) as pool:
        running = pool.map(run, jobs)
        meanwhile()
        return list(running)


def _source_only(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Leaves out what a `make` by hand left among the sources."""
    if entry.name == "agent" or entry.name.endswith((".o", ".ko", ".cmd", ".mod", ".mod.c")):
        return None
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    return entry


@contextmanager
def _plain_folder() -> Iterator[Path]:
    """A temporary folder whose path make and Kbuild can take."""
    places = (os.path.realpath(place) for place in (tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"))
    place = next((p for p in places if _PLAIN_PATH.fullmatch(p) and os.access(p, os.W_OK)), None)
    if place is None:
        raise RunError("there is no temporary folder to build in", "Set TMPDIR to a path without spaces.")
    with scratch_folder(place) as folder:
        yield folder


def _reachable(path: str, scratch: Path) -> str:
    """A path or prefix that make can use. A folder with special characters is reached by a symlink."""
    parent, slash, name = path.rpartition("/")
    if not slash or _PLAIN_PATH.fullmatch(parent):
        return path
    link = scratch / f"bin-{secrets.token_hex(4)}"
    link.symlink_to(parent)
    return f"{link}/{name}"


def _through_ccache(compiler: Compiler) -> list[str]:
    """The words before a compiler, so that a build compiles only what differs from earlier ones."""
    ccache = shutil.which("ccache")
    folder = ccache and optional_cache("objects")
    if not ccache or not folder:
        return []
    settings = {
        "DIR": folder,
        "MAXSIZE": "200M",
        # A wrapper's own date would not tell of a new compiler behind it.
        "COMPILERCHECK": f"string:{compiler.program} {compiler.identity}",
        # The sources are unpacked just before the build, and ccache distrusts files as new as that.
        "SLOPPINESS": "include_file_mtime,include_file_ctime",
    }
    return ["env", *(f"CCACHE_{name}={value}" for name, value in settings.items()), ccache]


def _cc(compiler: Compiler, scratch: Path, launcher: Sequence[str] = ()) -> str:
    """What make takes for CC. Flags go through a script, so that make and Kbuild cannot misread them."""
    if not compiler.flags and not compiler.folders and not launcher:
        return _reachable(compiler.program, scratch)
    path = "".join(f"{shlex.quote(folder)}:" for folder in compiler.folders)
    script = scratch / f"cc-{secrets.token_hex(4)}"
    command = shlex.join([*launcher, compiler.program, *compiler.flags])
    script.write_text(f'PATH={path}$PATH\nexec {command} "$@"\n', "utf-8", "surrogateescape")
    return f"sh {script}"


def _user_job(product: str, compiler: Compiler, scratch: Path) -> _Job:
    sysroot = any(flag.startswith("--sysroot") for flag in compiler.flags)
    launcher = [] if compiler.on_board else _through_ccache(compiler)
    setting = shlex.quote(f"CC={_cc(compiler, scratch, launcher)}")
    return _Job(product, f'make -j"$jobs" {setting} {product}', compiler.on_board, sysroot)


def _module_job(compiler: Compiler, headers: Headers, machine: Machine, scratch: Path) -> _Job:
    tree = headers.folder
    if not headers.on_board and not _PLAIN_PATH.fullmatch(tree):
        # Kbuild rejects special characters even behind a symlink, so the tree is copied.
        root = Path(headers.root or tree).resolve()
        shutil.copytree(root, scratch / "headers", symlinks=True, copy_function=_link_or_copy)
        tree = str(scratch / "headers" / Path(tree).relative_to(root))
    prefix = _reachable(compiler.prefix, scratch)
    settings = [
        f"ARCH={architecture(machine.arch).kernel}",
        f"CROSS_COMPILE={prefix}",
        f"CC={_cc(compiler, scratch)}",
        "CONFIG_DEBUG_INFO_BTF_MODULES=",  # it needs pahole and vmlinux, and serves only BPF
        "PAHOLE_VERSION=$(CONFIG_PAHOLE_VERSION)",  # or Linux 7 warns of the pahole that is not used
        *(["LLVM=1"] if headers.clang else []),
    ]
    if compiler.version == headers.gcc_version:
        # Kbuild warns if the compilers' banners differ, as those of a cross and a native one always do.
        settings.append("CONFIG_CC_VERSION_TEXT=$(CC_VERSION_TEXT)")
    strip = shlex.join(["llvm-strip" if headers.clang else f"{prefix}strip", "--strip-debug", "memscope.ko"])
    make = f'make -j"$jobs" -C {shlex.quote(tree)} M="$PWD" {shlex.join(settings)} modules'
    return _Job("memscope.ko", f"{make} && {strip}", headers.on_board)


def _link_or_copy(source: str, copy: str) -> None:
    try:
        os.link(source, copy)
    except OSError:
        shutil.copy2(source, copy)


def _without_cxx(job: _Job, machine: Machine) -> str:
    lack = "The task has C++, and the C++ compiler or its static library is missing."
    if job.own_library:
        return f'{lack} Build a Yocto SDK with TOOLCHAIN_TARGET_TASK:append = " libstdc++-staticdev".'
    package = "g++" if job.on_board else architecture(machine.arch).cxx_package
    return f"{lack} Run: {install_command([package])}"


def _failure(job: _Job, log: str, folder: Path | None, machine: Machine) -> RunError:
    lines = re.sub(rf"/\S*/{re.escape(job.product)}-[0-9a-f]{{8}}/", "", log).splitlines()[1:]
    first = next((number for number, line in enumerate(lines) if _ERROR.search(line)), None)
    if first is not None:
        # gcc follows an error with the source line and a caret, both indented.
        excerpt = [line for line in lines[first + 1 : first + 3] if line.startswith(" ")]
        lines = [lines[first], *excerpt]
    remedy = "Check the descriptor's `toolchain`."
    if folder:
        remedy = f"The sources are in {folder / 'src'}, and the whole log is {folder / 'build.log'}."
    if _NO_CXX.search(log):
        remedy = _without_cxx(job, machine)
    elif re.search(r"cannot find (-lc\b|crt1\.o)|(stdio|stdlib|errno|libc-header-start)\.h: No such", log):
        packages = "libc6-dev" if job.on_board else architecture(machine.arch).compiler_packages
        remedy = f"The static C library is missing. Run: {install_command([packages])}"
        if job.own_library:
            remedy = (
                "The static C library is missing from the compiler's sysroot. Build a Yocto SDK with "
                'TOOLCHAIN_TARGET_TASK:append = " libc-staticdev".'
            )
    elif "Exec format error" in log or re.search(r"scripts/\S+: .*(not found|Syntax error)", log):
        remedy = f"The tree's own tools may be another machine's: run `make modules_prepare` in it. {remedy}"
    where = " on the board" if job.on_board else ""
    return RunError(f"building {job.product}{where} failed:\n" + last_lines("\n".join(lines)), remedy)
