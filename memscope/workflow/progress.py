"""What a run tells the user while it works."""

import threading
import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from memscope.inputs.units import rough_time

_REDRAW_SECONDS = 0.25
_LINE_SECONDS = 10
# The first estimate weighs as much as this share of the work, once done, does.
_TRUST_IN_ESTIMATE = 0.02


class ProgressDisplay:
    """Draws only when it is told something: a thread of its own would disturb a measurement."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._console = Console(
            stderr=True, quiet=quiet, highlight=False, markup=False, emoji=False, soft_wrap=True
        )
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}"),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._console.is_interactive,
        )
        self._lock = threading.Lock()

    def say(self, text: str) -> None:
        self._console.print(text)

    def begin(self, name: str, told: float) -> "ProgressBar":
        """`told` is the estimate that the user has been given, in ns."""
        with self._lock:
            if self._console.is_interactive and not self._bars.tasks:
                self._bars.start()
            return ProgressBar(self, name, self._bars.add_task(name, total=1, left=""), told)

    def show(self, task: "ProgressBar", done: float, left: str) -> None:
        if self._console.is_interactive:
            self._bars.update(task.bar, completed=done, left=left, refresh=True)
        else:
            self.say(f"{task.name}: {done:.0%}, {left}")

    @property
    def pause(self) -> float:
        return _REDRAW_SECONDS if self._console.is_interactive else _LINE_SECONDS

    def end(self, task: "ProgressBar") -> None:
        with self._lock:
            self._bars.remove_task(task.bar)
            if self._console.is_interactive and not self._bars.tasks:
                self._bars.stop()


class ProgressBar:
    def __init__(self, display: ProgressDisplay, name: str, bar: TaskID, told: float) -> None:
        self._display, self.name, self.bar = display, name, bar
        self._began = self._shown = time.monotonic()
        self._told = told
        """The estimate of the whole that the user has last seen, in ns."""

    def advance(self, done: float, total: float) -> None:
        """Both are estimates in ns, which the time taken so far corrects."""
        now, share = time.monotonic(), min(1, done / total)
        much_longer = total > max(2 * self._told, _LINE_SECONDS * 1e9)
        if much_longer or now - self._shown >= self._display.pause:
            self._shown, self._told = now, total
            whole = ((now - self._began) * 1e9 + _TRUST_IN_ESTIMATE * total) / (share + _TRUST_IN_ESTIMATE)
            self._display.show(self, share, f"about {rough_time(whole * (1 - share))} left")
