"""`plan`: a pass over every shard that stops before it writes."""

import click

from reconciler.cli import CHANGES_FOUND, FAILED
from reconciler.cli.common import ScopeId, get_runtime, json_option, print_json, progress
from reconciler.cli.file_flags import FileFlags, file_options, source_of
from reconciler.cli.output.terminal import show


@click.command()
@click.option("--scope", type=ScopeId(), help="Only this scope and what is below it.")
@click.option("--check", is_flag=True, help="Exit with 3 if there are changes.")
@json_option
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown for a pull request.")
@click.option(
    "--file",
    "path",
    type=click.Path(allow_dash=True),
    help="Plan as if this file had been imported with the flags below, and store nothing.",
)
@file_options
def command(
    scope: str | None,
    check: bool,
    as_json: bool,
    as_markdown: bool,
    path: str | None,
    flags: FileFlags,
) -> None:
    """Show what one pass over every scope would change. Nothing is written, not even to storage.

    Changes that would not be made now are shown too, and marked: observed, held, paused, later,
    failing or refused. They count for --check. With --file, each row that the file changes is
    shown in words, and what is planned without the file is listed apart.
    """
    if as_json and as_markdown:
        raise click.UsageError("Give --json or --markdown, not both.")
    if path is None and flags != FileFlags():
        raise click.UsageError(
            "--partition, --sync, --table, --column, --encoding, --set and --ends need --file."
        )
    runtime = get_runtime(sign_in_early=True)
    # Imported here, so that they load while the tokens are on their way.
    from reconciler.cli.output.edits import show_remarks
    from reconciler.cli.output.plan import markdown, plan_lines, warn_of_gaps
    from reconciler.operations.plan import preview

    file = None
    if path is None:
        with progress("Reading Azure") as advance:
            overview = preview(runtime, scope or "", progress=advance)
    else:
        # Imported here, so that `plan` without a file does not wait for the readers to load.
        from reconciler.operations.plan_file import preview_file

        file = preview_file(runtime, source_of(path), flags.as_options(scope), progress)
        show_remarks(file.contents, err=True)
        overview = file.overview
    warn_of_gaps(overview)
    if as_json:
        from reconciler.operations.public_json.passes import file_plan_json, plan_json

        print_json(file_plan_json(file) if file else plan_json(overview))
    elif as_markdown:
        click.echo(markdown(overview, file))
    else:
        show(plan_lines(overview, file))
    if overview.failed:
        raise click.exceptions.Exit(FAILED)
    if check and overview.changes:
        raise click.exceptions.Exit(CHANGES_FOUND)
