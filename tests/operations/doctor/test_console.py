"""`doctor` tries the hosted console's sign-in, and finds who can write the tables without it."""

import json
import threading
from contextlib import contextmanager

import pytest
from requests.adapters import HTTPAdapter
from werkzeug.serving import make_server

from reconciler.sandbox.front_door import FrontDoor
from tests.support.commands import run
from tests.support.console import ConsoleWorld
from tests.support.scripted_server import refusing_port, reply, serve

WRITER = "Storage Table Data Contributor"


@pytest.fixture
def world():
    return ConsoleWorld()


def results(world, url, check, caller=None):
    """The state and message of each result of the check, for a console at this address."""
    world.stage.environment["RECONCILER_CONSOLE_URL"] = url
    runtime = world.stage.command_runtime(caller)
    # The stage's own adapter reaches only the tenant.
    runtime.session.adapters = {"http://127.0.0.1:": HTTPAdapter(), **runtime.session.adapters}
    done = run(world.stage, "doctor", "--json", runtime=runtime)
    found = json.loads(done.stdout)
    assert done.exit_code == any(each["state"] == "failed" for each in found)
    return [(each["state"], each["message"]) for each in found if each["check"] == check]


@contextmanager
def hosted(world, *, behind_sign_in):
    with make_server("127.0.0.1", 0, world.console) as server:
        url = f"http://127.0.0.1:{server.port}"
        if behind_sign_in:
            server.app = FrontDoor(world.console, world.tenant, [], url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()


def test_without_a_console_neither_check_is_shown(world):
    assert results(world, "", "console") == results(world, "", "writers") == []


def test_a_console_behind_sign_in_is_well(world):
    with hosted(world, behind_sign_in=True) as url:
        ((state, _),) = results(world, url, "console")
    assert state == "ok"


@pytest.mark.parametrize(("flag", "status"), [("True", "30"), ("False", "403")])
def test_a_request_that_reaches_the_console_is_a_fault_whatever_it_says(world, flag, status):
    world.platform["WEBSITE_AUTH_ENABLED"] = flag
    with hosted(world, behind_sign_in=False) as url:
        ((state, message),) = results(world, url, "console")
    assert state == "failed"
    assert f"principal got past the platform's sign-in, and was answered with {status}" in message


@pytest.mark.parametrize(
    ("second", "state", "said"),
    [
        (reply(b"", 401), "ok", "are refused"),
        (reply(b"", 302, {"Location": "https://login.microsoftonline.com/t"}), "ok", "are refused"),
        (reply(b"", 200), "failed", "An anonymous request got past"),
        (reply(b"", 302, {"Location": "/elsewhere"}), "failed", "neither a refusal"),
        (reply(b"", 503), "failed", "neither a refusal"),
    ],
)
def test_only_a_refusal_or_a_way_to_sign_in_counts_and_no_token_is_sent(world, second, state, said):
    with serve() as server:
        server.script = [reply(b"", 403), second]
        (found,) = results(world, server.url, "console")
    assert found[0] == state and said in found[1]
    assert ["X-MS-CLIENT-PRINCIPAL" in call.headers for call in server.calls] == [True, False]
    assert not any("Authorization" in call.headers for call in server.calls)


def test_a_console_that_gives_no_reply_is_a_fault(world):
    with refusing_port() as port:
        ((state, message),) = results(world, f"http://127.0.0.1:{port}", "console")
    assert state == "failed" and "gave no reply" in message


def test_a_write_role_of_engineers_or_security_is_a_fault(world):
    tenant, groups = world.tenant, world.groups
    home = tenant.add_resource_group(world.sub, "rg-pim")
    path = "Microsoft.Storage/storageAccounts/stpim"
    account = tenant.add_resource(home, path)

    def grant(principal, table):
        scope = tenant.add_resource(home, f"{path}/tableServices/default/tables/{table}")
        return tenant.grant("rbac", scope, WRITER, principal)

    def writers(caller=None):
        with refusing_port() as port:
            return results(world, f"http://127.0.0.1:{port}", "writers", caller)

    world.stage.environment |= {"RECONCILER_HOME": home, "RECONCILER_STORAGE": "stpim"}
    tenant.grant("rbac", account, WRITER, groups["operator"])
    tenant.grant("rbac", account, "Owner", groups["engineer"])
    grant(groups["security"], "Pause")
    grant(tenant.add_service_principal("pipeline"), "Assignments")
    assert [state for state, _ in writers()] == ["ok"]

    grant(groups["engineer"], "Assignments")
    grant(groups["security"], "Approvals")
    tenant.grant("rbac", world.sub, WRITER, groups["security"])
    grant(groups["member"], "Scopes")
    assert {(state, message.partition(" without")[0]) for state, message in writers()} == {
        ("failed", f"The engineers group {groups['engineer']} can write Assignments"),
        ("failed", f"The security group {groups['security']} can write Approvals, every table"),
        ("warning", f"The user or group {groups['member']} can write Scopes"),
    }
    ((state, message),) = writers(tenant.add_user("outsider"))
    assert state == "warning" and "was not checked" in message


def test_a_storage_account_that_is_not_at_home_is_a_fault_with_a_cure(world):
    home = world.tenant.add_resource_group(world.sub, "rg-pim")
    world.stage.environment |= {"RECONCILER_HOME": home, "RECONCILER_STORAGE": "stpim"}
    with refusing_port() as port:
        ((state, message),) = results(world, f"http://127.0.0.1:{port}", "writers")
    assert state == "failed"
    assert "RECONCILER_HOME has no storage account stpim" in message
    assert "azd env get-values" in message


def test_a_pipeline_that_can_write_more_than_assignments_is_named(world):
    tenant = world.tenant
    home = tenant.add_resource_group(world.sub, "rg-pim")
    path = "Microsoft.Storage/storageAccounts/stpim"
    tenant.add_resource(home, path)
    editors = tenant.add_resource(home, f"{path}/tableServices/default/tables/Editors")
    console, pipeline = map(tenant.add_service_principal, ("console", "pipeline"))
    for each in (console, pipeline, world.stage.runtime.caller.object_id):
        tenant.grant("rbac", editors, WRITER, each)
    world.stage.environment["RECONCILER_CONSOLE_IDENTITY"] = console
    world.stage.restart()
    world.step()
    world.stage.environment |= {"RECONCILER_HOME": home, "RECONCILER_STORAGE": "stpim"}
    with refusing_port() as port:
        ((state, message),) = results(world, f"http://127.0.0.1:{port}", "writers")
    assert state == "warning"
    assert message.startswith(f"The service principal {pipeline} can write Editors")
