"""The flags that say how to read a file, which `import` and `plan --file` share."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import click

from reconciler.cli.common import Partition
from reconciler.core.problems import Problem
from reconciler.core.tables.names import TABLE_NAMES

if TYPE_CHECKING:
    from reconciler.operations.onboarding.import_file import ImportOptions, Source

ends_option = click.option(
    "--ends",
    type=click.Choice(["keep", "renew"], case_sensitive=False),
    help="For grants that have an end: keep it as Until, or renew them for ever.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the rows, and write nothing.")


class Encoding(click.ParamType[str]):
    """The name of a text encoding that Python has."""

    name = "encoding"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            "a".encode(value)
        except (LookupError, ValueError):
            self.fail(f"{value!r} is no encoding; use a name such as windows-1250.", param, ctx)
        return value


class FileFlags(NamedTuple):
    partition: str | None = None
    sync: bool = False
    table: str | None = None
    columns: tuple[str, ...] = ()
    ends: Literal["keep", "renew"] | None = None
    encoding: str | None = None
    values: tuple[str, ...] = ()

    def as_options(self, scope: str | None) -> "ImportOptions":
        # Imported here, so that `plan` without a file does not wait for the readers to load.
        from reconciler.formats import column_map, values_from
        from reconciler.operations.onboarding.import_file import ImportOptions

        try:
            columns = column_map(self.columns, "--column")
            values = values_from(self.values, "--set")
        except Problem as problem:
            raise click.UsageError(str(problem)) from None
        return ImportOptions(
            partition=self.partition,
            sync=self.sync,
            table=self.table,
            columns=columns,
            ends=self.ends,
            scope=scope or "",
            encoding=self.encoding,
            values=values,
            values_label="--set",
            columns_label="--column",
            encoding_label="--encoding",
            scope_label="--scope",
        )


def source_of(file: str) -> "Source":
    """The file's path, or for `-` what standard input holds."""
    from reconciler.formats import bytes_of

    if file != "-":
        return file
    if sys.stdin is None or sys.stdin.isatty():
        raise click.UsageError("- stands for standard input; pipe a file in, or give its path.")
    return bytes_of(sys.stdin.buffer)


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and hands them to the command as one argument, `flags`."""

    @click.option(
        "--partition", type=Partition(), metavar="P", help="The PartitionKey of the file's rows."
    )
    @click.option("--sync", is_flag=True, help="Delete the partition's rows that the file lacks.")
    @click.option(
        "--table",
        type=click.Choice(TABLE_NAMES, case_sensitive=False),
        metavar="TABLE",
        help="The table of the file's rows, where their columns do not show it.",
    )
    @click.option(
        "--column",
        "columns",
        metavar="OLD=NEW",
        multiple=True,
        help="Read the file's column OLD as NEW, or drop it with OLD=. May be repeated.",
    )
    @click.option(
        "--encoding",
        type=Encoding(),
        metavar="NAME",
        help="The file's encoding, such as windows-1250, in place of the one that is detected.",
    )
    @click.option(
        "--set",
        "values",
        metavar="NAME=VALUE",
        multiple=True,
        help="Fill ${NAME} in the file's cells with VALUE. May be repeated.",
    )
    @ends_option
    @wraps(command)
    def with_flags(**given: Any) -> None:
        flags = FileFlags(**{name: given.pop(name) for name in FileFlags._fields})
        if flags.sync and flags.partition is None:
            raise click.UsageError("--sync needs --partition, to say which rows it may delete.")
        command(flags=flags, **given)

    return with_flags
