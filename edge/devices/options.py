"""The options that commands share: those that reach a device, and those that describe a model."""

from pathlib import Path
from typing import Annotated

from typer import Option

PANEL = "Device"
Device = Annotated[
    str | None,
    Option(
        help="host, android or ios.", show_default="the profile's, or host", rich_help_panel=PANEL
    ),
]
Threads = Annotated[
    int | None,
    Option(
        min=1,
        max=64,
        help="CPU threads.",
        show_default="the profile's, or 1",
        rich_help_panel=PANEL,
    ),
]
Serial = Annotated[
    str | None, Option(help="Which phone, where several are connected.", rich_help_panel=PANEL)
]
Runners = Annotated[
    list[Path] | None,
    Option(
        help="A benchmark program for Android. Give one for each runtime.", rich_help_panel=PANEL
    ),
]
Team = Annotated[
    str | None, Option(help="An Apple team ID, to sign the runner app.", rich_help_panel=PANEL)
]

MODEL_PANEL = "Describing a model"
Name = Annotated[
    str | None, Option(help="What reports call the model.", rich_help_panel=MODEL_PANEL)
]
Task = Annotated[
    str | None,
    Option(
        help="What it is for, where it does not say. Reports compare models within a task.",
        rich_help_panel=MODEL_PANEL,
    ),
]
Range = Annotated[
    str | None,
    Option(
        help="A bare file's values: 0..1, -1..1 or 0..255.",
        show_default="found",
        rich_help_panel=MODEL_PANEL,
    ),
]
Bgr = Annotated[
    bool, Option("--bgr", help="A bare file takes and returns BGR.", rich_help_panel=MODEL_PANEL)
]
