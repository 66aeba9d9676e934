"""A comparison as a table on the terminal, and as one HTML page with no script."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from toolpen_runtime.compare.results import Comparison, Summary
from toolpen_sdk.text import printable

if TYPE_CHECKING:
    from rich.style import Style

HEADINGS = (
    "Tasks",
    "Agent",
    "Solved",
    "Steps",
    "Tokens in",
    "Tokens out",
    "Parse errors",
    "Seconds",
)


@dataclass(frozen=True)
class Chart:
    title: str
    measure: Callable[[Summary], float]
    form: str
    top: float = 0
    """The value of a full bar. By default, the largest one."""


CHARTS = (
    Chart("Solved", lambda summary: summary.solved / summary.tasks, "{:.0%}", top=1),
    Chart("Steps a task", lambda summary: summary.steps / summary.tasks, "{:.1f}"),
    Chart("Tokens a task", lambda summary: summary.tokens / summary.tasks, "{:,.0f}"),
    Chart("Seconds a task", lambda summary: summary.seconds / summary.tasks, "{:,.1f}"),
)


def _groups(comparison: Comparison) -> list[tuple[str, list[Summary]]]:
    return [
        (group, list(summaries))
        for group, summaries in groupby(comparison.summaries(), lambda s: s.group)
    ]


def _figures(summary: Summary) -> list[str]:
    counts = (summary.steps, summary.input_tokens, summary.output_tokens, summary.parse_errors)
    return [
        f"{summary.solved}/{summary.tasks}",
        *(f"{count:,}" for count in counts),
        f"{summary.seconds:,.1f}",
    ]


def note_on_failures(comparison: Comparison) -> str:
    """A provider's bad minute must not pass for a weakness of one kind of agent."""
    failed = sum(outcome.state == "model_error" for outcome in comparison.outcomes)
    if not failed:
        return ""
    return (
        f"{failed} of {len(comparison.outcomes)} runs failed at the model's provider, which "
        "counts as unsolved. With --output, --resume runs them again."
    )


def print_table(comparison: Comparison) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(HEADINGS):
        table.add_column(heading, justify="right" if index > 1 else "left", overflow="fold")
    for group, summaries in _groups(comparison):
        for summary in summaries:
            label = group if summary is summaries[0] else ""
            cells = (Text(printable(cell)) for cell in (label, summary.agent, *_figures(summary)))
            table.add_row(*cells, end_section=summary is summaries[-1])
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def render_page(comparison: Comparison) -> str:
    from jinja2 import Environment, StrictUndefined

    from toolpen_runtime.agents.observing.display import format_call

    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters |= {
        "call": format_call,
        "figures": _figures,
        "json": lambda value: json.dumps(value, ensure_ascii=False),
        "tokens": _tokens,
    }
    tasks = {outcome.task.name: outcome.task for outcome in comparison.outcomes}
    template = Path(__file__).with_name("page.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        settings=comparison.settings,
        agents=comparison.agents,
        headings=HEADINGS,
        note=note_on_failures(comparison),
        groups=_groups(comparison),
        charts=[
            (chart, chart.top or max(map(chart.measure, comparison.summaries())) or 1)
            for chart in CHARTS
        ],
        tasks=[
            (task, {o.agent: o for o in comparison.outcomes if o.task == task})
            for task in tasks.values()
        ],
    )


def _visible(value: object) -> object:
    """Escape invisible characters. A macro's markup has been through here already."""
    return printable(value.replace("\r\n", "\n")) if type(value) is str else value


def _tokens(code: str) -> list[tuple[str, str]]:
    """Split code into pieces, each with the name of its colour on a terminal."""
    from rich.console import Console
    from rich.syntax import Syntax

    text = Syntax("", "python", theme="ansi_light").highlight(printable(code.replace("\r\n", "\n")))
    text.rstrip()
    return [(_colour(piece.style), piece.text) for piece in text.render(Console())]


def _colour(style: Style | None) -> str:
    if style and style.dim:
        return "dim"
    return style.color.name if style and style.color else ""
