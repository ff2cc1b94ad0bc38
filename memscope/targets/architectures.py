"""What Debian, GCC and the kernel call each instruction set."""

import platform
import re
from dataclasses import dataclass

from memscope.machine.model import Arch


@dataclass(frozen=True)
class Architecture:
    arch: Arch
    debian: str
    triple: str
    kernel: str
    """Kbuild's ARCH."""
    spellings: str
    """Matches `uname -m`, and the start of any compiler's target."""

    def names(self, text: str) -> bool:
        return re.match(rf"(?:{self.spellings})(?:-|$)", text) is not None

    @property
    def native(self) -> bool:
        return self.names(platform.machine())

    @property
    def prefix(self) -> str:
        return "" if self.native else f"{self.triple}-"

    @property
    def compiler_packages(self) -> str:
        cross = f"gcc-{self.triple.replace('_', '-')} libc6-dev-{self.debian}-cross"
        return "gcc libc6-dev" if self.native else cross

    @property
    def cxx_package(self) -> str:
        return "g++" if self.native else f"g++-{self.triple.replace('_', '-')}"


_ALL = (
    Architecture("x86_64", "amd64", "x86_64-linux-gnu", "x86", "x86_64"),
    Architecture("aarch64", "arm64", "aarch64-linux-gnu", "arm64", "aarch64|arm64"),
    Architecture("armv7", "armhf", "arm-linux-gnueabihf", "arm", r"arm|armv[78]\w*"),
    Architecture("riscv64", "riscv64", "riscv64-linux-gnu", "riscv", r"riscv64\w*"),
)


def architecture(name: str) -> Architecture:
    """By memscope's name or Debian's."""
    return next(each for each in _ALL if name in (each.arch, each.debian))
