"""The `pim-reconciler` command. Only the command that is run is imported: the SDKs load slowly."""

import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys
from difflib import get_close_matches
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from reconciler.cli.output.terminal import say
from reconciler.core.problems import Problem

FAILED = 1
CHANGES_FOUND = 3
INTERRUPTED = 130

SECTIONS = {
    "Try it": {
        "demo": "Play 400 days in a simulated tenant.",
        "sandbox": "Keep a simulated tenant and its storage running.",
        "scan": "Show what access there is, and what expires soon.",
    },
    "Set up": {
        "init": "Create the tables, the queue and the containers.",
        "adopt": "Fill the tables from what is live in Azure.",
        "import": "Fill the tables from a file.",
        "doctor": "Check settings, permissions and licence.",
    },
    "Change access": {
        "grant": "Give somebody a role.",
        "edit": "Change some cells of a row, or delete it.",
        "revoke": "Take a role away, whether or not a row declares it.",
        "offboard": "Remove all of a leaver's access, and list what is left.",
        "restore": "Make Assignments what it was at an earlier time.",
    },
    "Reconcile": {
        "plan": "Show what a pass would change, and change nothing.",
        "run": "Make one pass over every scope now.",
        "approve": "List the changes that are held, or release some.",
        "reject": "Refuse held changes, and say why.",
        "review": "List the access that is due for review, or keep or drop it.",
        "pause": "Stop all writes to Azure.",
        "resume": "Allow writes to Azure again.",
    },
    "Look": {
        "console": "Serve the web console on this machine.",
        "status": "Show the state of the service and of each row.",
        "explain": "Show who has what, why and until when.",
        "history": "Show the audit trail.",
        "report": "Write an HTML report, or CSV for auditors.",
        "export": "Write the tables as CSV.",
    },
}
COMMANDS = {name: summary for section in SECTIONS.values() for name, summary in section.items()}


def _as_text(argument: str) -> str:
    """The argument, with bytes that the locale cannot decode spelled out.

    A file's name stays as it is, since no other spelling would find the file.
    """
    if os.path.lexists(argument):
        return argument
    return argument.encode(errors="backslashreplace").decode()


class _Commands(click.Group):
    """Loads a command when it is needed, and turns its errors into a sentence and an exit code."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = import_module(f"reconciler.cli.commands.{module}").command
        command.name, command.short_help = cmd_name, COMMANDS[cmd_name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        # Bytes that the locale cannot decode would fail in storage, and `pause` must not fail.
        args = [_as_text(arg) for arg in args]
        if name not in COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            near = get_close_matches(name.lower(), COMMANDS, n=1)
            hint = f" Did you mean {near[0]!r}?" if near else ""
            ctx.fail(f"No such command {name!r}.{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        longest = max(map(len, COMMANDS))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(longest), text) for name, text in section.items()])

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the process's program."""
        try:
            return super().__call__(*args, **kwargs)
        except SystemExit as end:
            if end.code != INTERRUPTED:
                raise
            # Python would wait for every call in flight, and only `run` leaves writes among them.
            if sys.argv[1:2] != ["run"]:
                os._exit(INTERRUPTED)
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            click.echo("Finishing the calls under way; press Ctrl-C again to stop now.", err=True)
            raise

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # A command builds very many small values and few cycles. With its defaults, the garbage
        # collector would take a fifth of the run time, some of it at the exit, to find nothing.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # A name that the console's encoding lacks must not end the command.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        # Windows would expand the * of a scope pattern as a file name.
        return super().main(*args, **{"windows_expand_args": False, **kwargs})

    def invoke(self, ctx: click.Context) -> Any:
        # Without a handler, logging would print the SDKs' warnings beside our one sentence.
        silence = logging.NullHandler()
        logging.root.addHandler(silence)
        try:
            return super().invoke(ctx)
        except Problem as problem:
            # Imported here, so that `--help` loads nothing of the operations.
            from reconciler.cli.output.problems import show_problem

            show_problem(problem)
            ctx.exit(FAILED)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            cause = f"The output is incomplete ({error.strerror})"
            say(("Error: ", "bad"), f"{cause}; make room, or send it elsewhere.", err=True)
            # Python would try again at the exit, and print a traceback of its own.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(FAILED)
        finally:
            logging.root.removeHandler(silence)


@click.group(
    "pim-reconciler",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="It exits with 1 for anything invalid or failed, with 2 for wrong usage, "
    "and with 3 if `plan --check` has changes to show.",
)
@click.version_option(package_name="pim-reconciler", message="%(package)s %(version)s")
def main() -> None:
    """Keep Azure PIM and RBAC access in line with what is declared in tables."""
