"""What every command shares on the terminal: consoles, progress, and the notice that kernels are compiling."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

# Quick runs show no progress. In a log, long ones get a line now and then instead of a bar.
BAR_AFTER_SECONDS = 0.5
LINE_EVERY_SECONDS = 5
UNWRAPPED = 10_000
STYLES = {"low": "cyan", "medium": "yellow", "high": "red", "critical": "bold white on red"}


def console(*, errors: bool = False) -> "Console":
    """Markup is off, because file names are users' text. Piped lines stay whole, for grep."""
    from rich.console import Console  # a sensor does without it

    stream = sys.stderr if errors else sys.stdout
    width = None if stream.isatty() else UNWRAPPED
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(line: str) -> None:
    with suppress(OSError):  # a log on a full disk must not end the work
        print(f"vedette: {printable(line)}", file=sys.stderr, flush=True)


class OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return printable(super().formatMessage(record))


def show_logs(*, timed: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(OneLine("%(asctime)s " * timed + "vedette: %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logging.getLogger().addHandler(handler)
    for part in ("", "_runtime", "_sensor", "_processor", "_store", "_trainer"):
        logging.getLogger(f"vedette{part}").setLevel(logging.INFO)


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # The handler may interrupt a wait on this very event, whose lock is not re-entrant.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def announce_compiling(also: Callable[[], None] | None = None) -> None:
    """If a kernel has to be compiled, say so once, and call `also`."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                say("compiling the kernels for this machine; only the first run waits for this")
                if also:
                    also()
            self.said = True

        def on_end(self, _: Any) -> None:
            """One notice covers all the kernels."""

    event.register("numba:compile", Announcer())


def total_size(paths: Sequence[str]) -> int | None:
    return sum(map(os.path.getsize, paths)) if all(map(os.path.isfile, paths)) else None


@contextmanager
def progress(task: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the amount done since its last call."""
    on_terminal = sys.stderr.isatty()
    wait = BAR_AFTER_SECONDS if on_terminal else LINE_EVERY_SECONDS
    done, due, bar = 0, None, None

    def advance(amount: int) -> None:
        nonlocal done, due, bar
        done += amount
        due = due or time.monotonic() + wait  # from the first call, so that compiling does not count
        if bar:
            bar.update(bar.task_ids[0], completed=done)
        elif time.monotonic() < due:
            return
        elif on_terminal:
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=console(errors=True), transient=True))
            bar.add_task(task, total=total, completed=done)
        else:
            say(f"{task.lower()}: {done / total:.0%}" if total else f"still {task.lower()}")
            due = time.monotonic() + wait

    with ExitStack() as stack:
        yield advance
