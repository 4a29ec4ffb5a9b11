"""Messages and progress, on standard error."""

import gc
import logging
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Event, RLock

from rich.console import Console
from rich.progress import Progress

from edge.core.errors import CheckFailed, UsageError

_LOGGED_EVERY_SECONDS = 60
# On import, these warn of parts that we do not use, such as CUDA kernels and scikit-learn.
_CHATTY_LOGGERS = ("coremltools", "torchao", "torch.utils._pytree")
_ONE_THREAD = RLock()  # two that each put back what they found would leave the other's in place
IS_COMMAND = Event()  # set where the process, and so its standard streams, are ours


@cache
def _console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    _console().print(message)


def progress[T](items: Sequence[T], label: str, note: Callable[[], str] = str) -> Iterator[T]:
    """Show the share done and the time left: a bar on a terminal, a line a minute in a log."""
    if _console().is_terminal:
        with Progress(console=_console(), transient=True) as bar:
            task = bar.add_task(label, total=len(items))
            for item in items:
                yield item
                bar.update(task, advance=1, description=label + note())
        return
    started = logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - logged > _LOGGED_EVERY_SECONDS:
            logged, left = now, (now - started) / done * (len(items) - done)
            say(f"{label}{note()}: {done} of {len(items)}, {left / 60:.0f} min left")


@contextmanager
def logged_to(path: Path) -> Iterator[None]:
    """Send what libraries print to a file. By descriptor, since much of it comes from C++."""
    path.parent.mkdir(parents=True, exist_ok=True)

    def point_at(files: dict[int, int]) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):  # a full disk must not leave messages going to the log
                stream.flush()
        for descriptor, file in files.items():
            os.dup2(file, descriptor)

    with _ONE_THREAD, path.open("a") as log, ExitStack() as undo:
        kept = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        for file in kept.values():
            undo.callback(os.close, file)
        undo.callback(point_at, kept)
        point_at(dict.fromkeys(kept, log.fileno()))
        yield


@contextmanager
def quiet_loading() -> Iterator[None]:
    """For importing a runtime and opening a file in it. A host program's streams are left alone.

    LiteRT has no switch for the one line that it prints, so only a command can hide that.
    """
    with _ONE_THREAD, ExitStack() as undo:
        for logger in map(logging.getLogger, _CHATTY_LOGGERS):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        if IS_COMMAND.is_set():
            undo.enter_context(logged_to(Path(os.devnull)))
        yield


@contextmanager
def converting(log: Path) -> Iterator[None]:
    """A converter's output, and its traceback if it fails, go to the log."""
    with logged_to(log), ExitStack() as undo:
        undo.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(100_000)  # at the default, collecting takes a sixth of a converter's time
        try:
            yield
        except UsageError, CheckFailed, OSError:
            raise
        except Exception as error:
            traceback.print_exc()
            reason = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            raise CheckFailed(
                f"The converter or its runtime failed: {reason} (see {log})"
            ) from error
