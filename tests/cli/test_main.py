"""What holds for every command."""

import ast
import os
import signal
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path

import click
import pytest

import reconciler.cli
from reconciler.cli import COMMANDS, main
from tests.support.commands import run

# A stand-in for `init`, so that a test can choose what a command does.
SCRIPT = """
import sys, types, click
from reconciler.cli import main
from reconciler.cli.output.terminal import say
from reconciler.core.problems import Problem
def body():
    {}
sys.modules["reconciler.cli.commands.init"] = types.SimpleNamespace(command=click.command()(body))
main(["init"])
"""


def start(body, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT.format(body)],
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def help_and_imports(*args):
    """What `--help` prints in a process of its own, and every module that this imported."""
    script = "import sys; from reconciler.cli import main; main(standalone_mode=False)"
    script += "; print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, *args, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, set(done.stderr.split())


def test_help_lists_every_command_without_loading_one():
    text, imported = help_and_imports()
    assert all(f"\n  {name} " in text for name in COMMANDS)
    assert "click" in imported
    assert not imported & {"azure.core", "rich", "requests", "msgspec"}
    assert not imported & {"reconciler.cli.commands", "reconciler.operations"}


def modules_after(*names):
    """Every module that a process of its own has once it has imported these."""
    script = f"import sys, {', '.join(names)}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_plan_can_sign_in_before_it_loads_storage_and_the_planners():
    imported = modules_after("reconciler.cli.commands.plan", "reconciler.service.connection")
    assert not imported & {"reconciler.store", "reconciler.cloud.azure", "msgspec"}


def test_plan_loads_no_file_reader_and_no_report():
    imported = modules_after(
        "reconciler.cli.commands.plan", "reconciler.cli.output.plan", "reconciler.operations.plan"
    )
    assert not imported & {"reconciler.formats", "reconciler.report", "rich"}


def test_no_command_reaches_storage_or_azure_through_the_runtime():
    """The import contracts cannot see this way around the operations."""
    files = list(Path(reconciler.cli.__file__).parent.rglob("*.py"))
    used = {
        node.attr
        for file in files
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "runtime"
    }
    assert used == {"actor", "clock", "on_wait"}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_explains_itself_and_each_flag(name):
    command = main.get_command(click.Context(main), name)
    assert run(None, name, "--help").stdout.startswith(f"Usage: pim-reconciler {name} ")
    assert command.help
    assert all(each.help for each in command.params if isinstance(each, click.Option))


def test_version():
    assert run(None, "--version").stdout == f"pim-reconciler {version('pim-reconciler')}\n"


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (["plna"], "Did you mean 'plan'?"),
        (["plan", "--scope", "Production"], "use an id such as /subscriptions/GUID"),
        (["run", "--scope", ""], "is not a scope"),
        (["run", "--scope", "/subscriptions/*"], "is a pattern"),
        (["plan", "--json", "--markdown"], "not both"),
        (["approve", "--yes"], "needs an ID"),
        (["sandbox", "--empty", "--service"], "cannot go with"),
    ],
)
def test_wrong_usage_exits_with_2(args, says):
    result = run(None, *args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert says in result.stderr


def test_a_problem_is_one_safe_line_on_stderr():
    process = start(r"raise Problem('It broke\x1b[2J;\nmend it.')")
    assert process.communicate() == ("", "Error: It broke\\x1b[2J; mend it.\n")
    assert process.returncode == 1


def test_ctrl_c_gives_no_traceback():
    process = start("raise KeyboardInterrupt")
    assert process.communicate() == ("", "\nInterrupted.\n")
    assert process.returncode == 130


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no device that is full.")
def test_a_full_disk_gives_no_traceback():
    process = start("sys.stdout = open('/dev/full', 'w'); say('more')")
    assert process.communicate()[1] == (
        "Error: The output is incomplete (No space left on device); "
        "make room, or send it elsewhere.\n"
    )
    assert process.returncode == 1


def test_a_closed_pipe_ends_quietly():
    with start("while True: say('more')") as process:
        assert process.stdout.readline() == "more\n"
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_console_that_lacks_a_character_still_gets_the_line(encoding):
    process = start(r"say('group \u6771\u4eac is held')", PYTHONIOENCODING=encoding)
    out, err = process.communicate()
    assert out.startswith("group ") and out.endswith(" is held\n")
    assert (process.returncode, err) == (0, "")


INTERRUPT_A_CALL_THAT_HANGS = """
import signal, sys, threading
from reconciler.cli import main
from reconciler.service.runtime import in_threads
from tests.support.world import World

first = threading.Lock()

def hang(request):
    if request.is_pim and first.acquire(blocking=False):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        threading.Event().wait()

signal.signal(signal.SIGINT, signal.default_int_handler)
world = World()
world.settle()
world.tenant.fault = hang
runtime = world.stage.command_runtime()
runtime.side_by_side = in_threads
sys.argv = [world.sub if each == "SCOPE" else each for each in sys.argv]
main(obj=runtime)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal one thread.")
@pytest.mark.parametrize("arguments", ["plan", "scan --scope SCOPE", "adopt --scope SCOPE"])
def test_ctrl_c_ends_a_command_although_a_read_hangs(arguments):
    command = [sys.executable, "-c", INTERRUPT_A_CALL_THAT_HANGS, *arguments.split()]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.strip()) == (130, "Interrupted.")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal one thread.")
def test_run_waits_for_its_calls_until_a_second_ctrl_c():
    command = [sys.executable, "-c", INTERRUPT_A_CALL_THAT_HANGS, "run"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True) as process:
        if_it_hangs = threading.Timer(60, process.kill)
        if_it_hangs.start()
        is_told = any("Ctrl-C again" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
        if_it_hangs.cancel()
    assert (is_told, rest, process.returncode) == (True, "", -signal.SIGINT)
