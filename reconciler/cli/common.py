"""What several commands share: their flags, the question before a write, progress, the runtime."""

import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import click

from reconciler.cli import FAILED, INTERRUPTED
from reconciler.cli.output.terminal import is_terminal, safe, say, width
from reconciler.core.problems import Problem
from reconciler.operations.progress import Progress, no_progress

if TYPE_CHECKING:
    from reconciler.service.runtime import Runtime

_MINUTES = {"d": 1440, "h": 60, "m": 1}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


class ScopeId(click.ParamType[str]):
    """A scope's checked id, from its id, a subscription's GUID, or its name as output gives it."""

    name = "scope"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from reconciler.core.ids import as_guid
        from reconciler.core.scopes.arm import SUBSCRIPTIONS
        from reconciler.core.scopes.kinds import is_name, parse_scope
        from reconciler.core.scopes.paths import is_pattern

        text = SUBSCRIPTIONS + value if as_guid(value) else value
        try:
            scope = _id_of_name(text) if is_name(text) else parse_scope(text)
        except ValueError as error:
            self.fail(f"{value!r} is not a scope; {error}.", param, ctx)
        if is_pattern(scope):
            self.fail(f"{value!r} is a pattern; name one scope.", param, ctx)
        return scope


def _id_of_name(name: str) -> str:
    from reconciler.operations.scope_names import ScopeNames

    try:
        runtime = get_runtime()
    except Problem as problem:
        raise ValueError(f"use its id, as names cannot be looked up ({problem})") from None
    return ScopeNames(runtime).id_of(name)


_LONGEST_REASON = 1000


class NotBlank(click.ParamType[str]):
    """Text that is not blank, so that an unset shell variable cannot pass for no flag at all."""

    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not value.strip():
            self.fail("it is blank; give a value, or leave the flag out.", param, ctx)
        return value


class ReasonText(NotBlank):
    """Why somebody decided as they did, short enough to be stored and shown whole."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        text = super().convert(value, param, ctx).strip()
        if len(text) > _LONGEST_REASON:
            self.fail(
                f"it has {len(text):,} characters; give up to {_LONGEST_REASON:,}.", param, ctx
            )
        return text


class Partition(NotBlank):
    """Text that storage accepts as a PartitionKey, or as a RowKey."""

    def __init__(self, of: str = "partition") -> None:
        self._of = of

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from reconciler.core.storage_limits import KEY_RULE, is_key

        if not is_key(value):
            self.fail(f"{value!r} cannot name a {self._of}: {KEY_RULE}.", param, ctx)
        return super().convert(value, param, ctx)


def time_ago(text: str) -> timedelta | None:
    """The span that text such as 7d, 2h or 30m stands for; None for any other text."""
    found = re.fullmatch(r"([0-9]{1,4})([dhm])", text.strip().lower())
    return timedelta(minutes=int(found[1]) * _MINUTES[found[2]]) if found else None


def at_moment(text: str, now: datetime) -> datetime:
    """The moment that the text of an `--at` flag stands for."""
    from reconciler.core.tables.cells import deadline

    if (ago := time_ago(text)) is not None:
        return now - ago
    try:
        return deadline(text)
    except ValueError as error:
        advice = f"{text!r}: {error}. For a time ago, write 7d, 2h or 30m."
        raise click.BadParameter(advice, param_hint="--at") from None


def get_runtime(*, sign_in_early: bool = False) -> "Runtime":
    """The runtime that the environment describes, unless the caller of `main` handed one in."""
    from reconciler.service.connection import Connection

    root = click.get_current_context().find_root()
    if root.obj is None:
        connection = Connection.from_environment()
        if sign_in_early:
            connection.start_signing_in()
        # Imported only now: it takes about as long to load as a token does to come.
        from reconciler.service.runtime import Runtime

        root.obj = Runtime(*connection)
        root.obj.sleep = _sleep_until_closed(root)
    runtime: Runtime = root.obj
    runtime.on_wait = _say_waiting
    return runtime


def _sleep_until_closed(context: click.Context) -> Callable[[float], None]:
    """A sleep that ends its thread with the command, so that Ctrl-C waits for no other thread."""
    closed = threading.Event()
    context.call_on_close(closed.set)

    def sleep(seconds: float) -> None:
        if closed.wait(seconds):
            raise KeyboardInterrupt

    return sleep


def _say_waiting(sentence: str) -> None:
    if is_terminal(err=True):
        # Wipes the progress bar, which draws itself again below.
        click.echo("\r" + " " * (width(err=True) - 1) + "\r", nl=False, err=True)
    say((sentence, "dim"), err=True)


def print_json(value: object) -> None:
    from reconciler.operations.public_json import json_text

    click.echo(json_text(value))


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str, yes: bool) -> None:
    """Ask, and end the command unless the answer is yes. It uses stderr, to keep JSON clean."""
    if yes:
        return
    if not can_ask():
        raise Problem("Nothing was changed, as there is no terminal to ask on; add --yes to go on.")
    code = FAILED
    try:
        if click.confirm(safe(question), default=False, err=True):
            return
    except click.Abort as abort:
        click.echo(err=True)
        code = INTERRUPTED if isinstance(abort.__context__, KeyboardInterrupt) else FAILED
    click.echo("Nothing was changed.", err=True)
    click.get_current_context().exit(code)


@contextmanager
def progress(doing: str) -> Iterator[Progress]:
    """Show a bar while the work lasts, on a terminal only. Gives the function that advances it."""
    if not is_terminal(err=True):
        yield no_progress
        return
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not console.is_interactive,
    ) as bar:
        task = bar.add_task(safe(doing), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
