"""A MkDocs hook that fills the command reference with each verb's own help."""

from collections.abc import Iterator
from typing import Any

import typer

from sepset.cli.main import app


def _sections(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for verb, each in command.commands.items():
            yield from _sections(each, f"{name} {verb}")
    else:
        context = typer.Context(command, info_name=name, terminal_width=100)
        yield f"## {name}\n\n```text\n{command.get_help(context)}\n```\n"


def on_page_markdown(markdown: str, **_: Any) -> str:
    return (
        markdown.replace("<!-- commands -->", "\n".join(_sections(typer.main.get_command(app), "sepset")))
        if "<!-- commands -->" in markdown
        else markdown
    )
