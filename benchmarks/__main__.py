"""python -m benchmarks [NAME...]: measure, print a table, and exit with 1 if a target is missed."""

import re
import sys
import time
from importlib import import_module

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchmarks.figures import HEADINGS, Figure, cells, hardware, is_busy, markdown
from benchmarks.processes import ROOT, Failed
from benchmarks.terraform import TerraformError
from reconciler.sandbox.azurite import AzuriteError

# Each is a module with `measure(scale)`.
TITLES = {
    "against_terraform": "Against Terraform",
    "directory_roles": "Against Terraform: directory roles",
    "growth": "A large tenant",
    "everyday": "One person in a large tenant",
    "big_shard": "A large subscription",
    "renewals": "Many renewals at once",
    "turnover": "Years of turnover",
    "wide_rows": "Rows that span subscriptions",
    "roll_out": "A policy roll-out",
    "storage_calls": "Calls to storage",
    "start_up": "Starting",
    "moving_in": "Moving in",
    "report_page": "The report in a browser",
    "console": "The console",
}
PAGE = ROOT / "docs" / "performance.md"
_BUSY = "The machine was busy with other work, so times and their ratios are unreliable."


@click.command(epilog=f"Names: {', '.join(TITLES)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(TITLES)), metavar="[NAME]...")
@click.option("--quick", is_flag=True, help="A tenth of each size; targets are not judged.")
@click.option("--write-docs", is_flag=True, help="Put the results into docs/performance.md.")
def main(names: tuple[str, ...], quick: bool, write_docs: bool) -> None:
    """Run the named benchmarks, or all of them. Keep the machine quiet meanwhile."""
    if quick and write_docs:
        raise click.UsageError("The docs take only full-size results: leave out --quick.")
    console = Console(width=None if sys.stdout.isatty() else 160)
    passed = True
    console.print(hardware(), highlight=False)
    for name in names or TITLES:
        busy, started = is_busy(), time.monotonic()
        try:
            with console.status(f"Measuring {name}", refresh_per_second=1):
                figures = list(import_module(f"benchmarks.{name}").measure(0.1 if quick else 1))
        except (Failed, TerraformError, AzuriteError) as error:
            click.echo(f"\n{name} could not be measured. {error}", err=True)
            passed = False
            continue
        if quick:
            figures = [figure._replace(holds=None) for figure in figures]
        console.print(_table(f"{TITLES[name]} ({time.monotonic() - started:.0f} s)", figures))
        caveat = _BUSY if busy or is_busy() else ""
        if caveat:
            console.print(caveat)
        if any(figure.holds is False for figure in figures):
            passed = False
        if write_docs:
            _write_docs(name, figures, f"On {hardware()}. {caveat}".strip())
    sys.exit(0 if passed else 1)


def _table(title: str, figures: list[Figure]) -> Table:
    table = Table(*HEADINGS, title=f"\n{title}", title_justify="left", box=box.SIMPLE_HEAD)
    for figure in figures:
        texts = (Text(cell.replace("`", "")) for cell in cells(figure))
        table.add_row(*texts, style="red" if figure.holds is False else None)
    return table


def _write_docs(name: str, figures: list[Figure], note: str) -> None:
    """Replace one benchmark's table in docs/performance.md."""
    opening, closing = f"<!-- measured: {name} -->", f"<!-- end: {name} -->"
    part = f"{opening}\n{markdown(figures)}\n\n{note}\n{closing}"
    text, found = re.subn(
        f"{opening}.*?{closing}", lambda _: part, PAGE.read_text(encoding="utf-8"), flags=re.DOTALL
    )
    if not found:
        raise click.ClickException(f"{PAGE.name} needs the lines {opening} and {closing}.")
    PAGE.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
