"""What the commands share: how they start, and how they end on a mistake."""

import os
import sys
from collections.abc import Callable

import typer

from edge.core.console import IS_COMMAND, say
from edge.core.errors import CheckFailed, UsageError


def run(*commands: Callable[..., None], summary: str | None = None) -> None:
    app = typer.Typer(
        help=summary,
        add_completion=False,
        pretty_exceptions_enable=False,
        no_args_is_help=len(commands) > 1,
    )
    for command in commands:
        app.command(command.__module__.rpartition(".")[2] if len(commands) > 1 else None)(command)
    IS_COMMAND.set()
    # PyTorch's threads wait by spinning, which on a busy computer triples the time of a build.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    try:
        app()
    except CheckFailed as failure:
        say(f"Failed: {failure}")
        sys.exit(1)
    except UsageError as mistake:
        say(f"Error: {mistake}")
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(2)
