"""The harness as a library, for tasks that a user's own build system links."""

from memscope.build.sources import files_under, folder_digest, render
from memscope.campaign.prebuilt import STAMP

LIBRARY = "libmemscope-harness.a"
HEADERS = ("periodic_benchmark.h", "logging.h", "multithread.h", "optional_features.h")
"""All that a task may include."""
CXX_NAMES = "cxx-names.a"
"""It lets the harness find a C++ task's functions under their mangled names."""
# Before glibc 2.34, a static program's std::thread needs all of libpthread.
CXX_LIBRARIES = ("-lstdc++", "-Wl,--whole-archive", "-lpthread", "-Wl,--no-whole-archive")

_FOLDERS = ("harness", "harness/cxx", "heap")


def library_version() -> str:
    """It changes with the harness's code, and not with every release of memscope."""
    return folder_digest(*_FOLDERS)


def cxx_sources() -> dict[str, str]:
    return files_under("harness/cxx")


def library_sources() -> dict[str, str]:
    """The files from which `make` builds `LIBRARY`."""
    files = files_under(*_FOLDERS)
    return files | {
        "harness/stamp.c": f'const char ms_library_stamp[] = "{STAMP}{library_version()}";\n',
        "Makefile": render("agent/harness.mk.j2"),
    }
