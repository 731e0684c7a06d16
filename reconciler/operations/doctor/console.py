"""The checks of a hosted console: that it takes a sign-in, and that people cannot go round it."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

import requests

from reconciler.cloud.arm.permissions import TableWriter
from reconciler.cloud.errors import AzureError
from reconciler.operations.doctor.result import CheckResult
from reconciler.operations.wording import alphabetical, first_few
from reconciler.service.context import own_ids
from reconciler.service.runtime import Runtime
from reconciler.store.backend import StorageError
from reconciler.store.names import PAUSE

# Every reply of the console has this header, and none of the platform's has.
CONSOLE_HEADER = "X-PIM-Reconciler"
# To connect, and to wait for an instance that has to start.
_TIMEOUT = (5, 60)
_LOAD_OUTPUTS = "Load the deployment's outputs: `azd env get-values`."
_REQUIRE_SIGN_IN = (
    "Run `azd provision --no-state`, which makes sign-in required. If that does not help, "
    "stop the console's function app."
)


def check_sign_in_is_required(runtime: Runtime) -> Iterator[CheckResult]:
    """Whether the platform turns away a request with no sign-in, and one that only claims one."""
    if (url := runtime.settings.console_url) is None:
        return
    made_up = {"X-MS-CLIENT-PRINCIPAL": _made_up_principal(runtime)}
    for what, headers in (
        ("A request with a made-up principal", made_up),
        ("An anonymous request", {}),
    ):
        try:
            reply = runtime.session.get(
                url, headers=headers, timeout=_TIMEOUT, allow_redirects=False
            )
        except requests.RequestException:
            cure = "Check RECONCILER_CONSOLE_URL, your network, and that the function app runs."
            yield CheckResult("console", "failed", f"{url} gave no reply. {cure}")
            return
        if fault := _fault_in(reply, runtime.settings.cloud.login_host):
            yield CheckResult("console", "failed", f"{what} {fault}")
            return
    message = "An anonymous request, and one with a made-up principal, are refused."
    yield CheckResult("console", "ok", message)


def _made_up_principal(runtime: Runtime) -> str:
    """The platform's header for somebody of this tenant who does not exist."""
    claims = {"oid": runtime.new_id(), "tid": runtime.caller.tenant_id, "name": "doctor"}
    principal = {"auth_typ": "aad", "claims": [{"typ": k, "val": v} for k, v in claims.items()]}
    return base64.b64encode(json.dumps(principal).encode()).decode()


def _fault_in(reply: requests.Response, login_host: str) -> str:
    """What is wrong with this reply to somebody who has not signed in, or ""."""
    status = reply.status_code
    # The console's own refusal is only the second line of defence.
    if CONSOLE_HEADER in reply.headers or status < 300:
        return (
            f"got past the platform's sign-in, and was answered with {status}. {_REQUIRE_SIGN_IN}"
        )
    if status in (401, 403) or (reply.is_redirect and _leads_to_sign_in(reply, login_host)):
        return ""
    return (
        f"got {status}, which is neither a refusal nor a way to sign in. "
        "Check RECONCILER_CONSOLE_URL, and read the console's log."
    )


def _leads_to_sign_in(reply: requests.Response, login_host: str) -> bool:
    try:
        target = urlsplit(reply.headers["Location"])
    except ValueError:
        return False
    return target.hostname == login_host or target.path.startswith("/.auth/login/")


def check_table_writers(runtime: Runtime) -> Iterator[CheckResult]:
    """Whether anybody but the operators, and pipelines that import, can go round the console."""
    settings = runtime.settings
    if not settings.console_texts.get("RECONCILER_CONSOLE_URL"):
        return
    roles = settings.console_roles
    unchecked = "so it was not checked who can write the tables."
    if settings.home is None:
        cause = f"RECONCILER_HOME is not set, {unchecked}"
        yield CheckResult("writers", "warning", f"{cause} {_LOAD_OUTPUTS}")
        return
    account = (
        f"{settings.home}/providers/microsoft.storage/storageaccounts/{settings.storage.account}"
    )
    try:
        writers = runtime.azure.table_writers(account)
    except AzureError as error:
        if error.status == 404:
            name = settings.storage.account
            cause = f"RECONCILER_HOME has no storage account {name}, {unchecked}"
            yield CheckResult("writers", "failed", f"{cause} {_LOAD_OUTPUTS}")
            return
        if error.status != 403:
            raise
        cause = f"You cannot read the storage account's role assignments, {unchecked}"
        yield CheckResult("writers", "warning", f"{cause} Run this as somebody with Reader there.")
        return

    own = frozenset[str]()
    # The check of storage tells of that.
    with suppress(StorageError):
        own = own_ids(runtime, runtime.store.service.read())
    programs = {each.principal for each in writers if each.principal_type == "ServicePrincipal"}
    places = defaultdict(list)
    for writer in writers:
        place = _place_of(writer, account)
        may_pause = writer.principal in roles["security"] and place.lower() == PAUSE.lower()
        # Pipelines import. Before the first tick, the service cannot be told from one.
        is_expected = writer.principal in programs and (
            not own or writer.principal in own or place.lower() == "assignments"
        )
        if place and not (may_pause or is_expected or writer.principal in roles["operators"]):
            places[writer.principal].append(place)
    for principal, where in sorted(places.items()):
        cause = f"can write {first_few(alphabetical(set(where)))} without the console."
        if role := next((name for name, ids in roles.items() if principal in ids), None):
            cure = "Run infra/scripts/remove_old_roles.py, and delete any role that it leaves."
            yield CheckResult("writers", "failed", f"The {role} group {principal} {cause} {cure}")
        elif principal in programs:
            cure = "Delete that role: a pipeline needs only Assignments."
            message = f"The service principal {principal} {cause} {cure}"
            yield CheckResult("writers", "warning", message)
        else:
            cure = "Delete its role, or add it to PIM_OPERATORS."
            yield CheckResult("writers", "warning", f"The user or group {principal} {cause} {cure}")
    if not places:
        message = "Only operators and service principals can change rows without the console."
        yield CheckResult("writers", "ok", message)


def _place_of(writer: TableWriter, account: str) -> str:
    """The tables that the assignment reaches, in words, or "" if it is on blobs or queues."""
    scope = writer.scope.lower()
    if scope.startswith(f"{account}/tableservices/default/tables/"):
        return writer.scope.rpartition("/")[2]
    is_elsewhere = scope.startswith(f"{account}/") and not scope.startswith(
        f"{account}/tableservices"
    )
    return "" if is_elsewhere else "every table"
