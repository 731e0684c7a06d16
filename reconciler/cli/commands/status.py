"""`status`: what the last passes found. It reads storage alone, so it works when Azure does not."""

import click

from reconciler.cli import FAILED
from reconciler.cli.common import get_runtime, json_option, print_json, progress
from reconciler.cli.filter_flags import filter_flags
from reconciler.cli.output.sections import MOST_LISTED
from reconciler.cli.output.status import row_lines, service_lines, total
from reconciler.cli.output.terminal import say, show, warn
from reconciler.operations.access_filter import AccessFilter
from reconciler.operations.health import channel_health, service_health
from reconciler.operations.public_json.status import last_results_json
from reconciler.operations.short_status import short_results
from reconciler.operations.status import last_results


@click.command()
@click.option("--all", "everything", is_flag=True, help="List every row, however many there are.")
@filter_flags
@json_option
def command(wanted: AccessFilter, everything: bool, as_json: bool) -> None:
    """Show the state of each row, what is held or undeclared, and how the service is doing.

    It shows what the last pass found, and does not call Azure; `plan` does. The JSON is the rows
    alone. All filters must match; for access through a group or from a wider scope, use `explain`.
    """
    runtime = get_runtime()
    with progress("Reading storage"):
        if everything or as_json:
            last = last_results(runtime, wanted, warn)
        else:
            last = short_results(runtime, wanted, warn, MOST_LISTED)
    if as_json:
        print_json(last_results_json(last))
    else:
        health, channels = service_health(runtime), channel_health(runtime)
        show(row_lines(last, everything))
        show(service_lines(health, channels))
        say((total(last, wanted), "bold"))
    if last.failed:
        raise click.exceptions.Exit(FAILED)
