"""A plan with no changes, by this product and by Terraform, over the same 2,000 grants."""

import json
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks import terraform
from benchmarks.deployment import deployed, live_tenant
from benchmarks.figures import Figure, at_least, at_most
from benchmarks.processes import Usage, expect, timed, typical
from benchmarks.sample_tenant import SampleTenant, build
from reconciler.sandbox import Tenant, serve

LATENCY = 0.2
# By now Azure has dropped the requests, as it has for most grants in a real tenant.
AGE = timedelta(days=50)
_NAMES = {"arm": "ARM", "graph": "Graph"}
_RESOURCE = "azurerm_pim_eligible_role_assignment"


class PlanCost(NamedTuple):
    """What one plan cost."""

    usage: Usage
    calls: int
    # The API that was called, as the sandbox names it.
    api: str

    def __str__(self) -> str:
        return f"{self.usage}, {self.calls:,} {_NAMES[self.api]} calls"


def measure(scale: float) -> Iterator[Figure]:
    tenant = live_tenant()
    # Terraform would replace each grant whose role's GUID came back in upper case.
    tenant.switches.odd_casing = False
    sample = build(tenant, max(1, round(20 * scale)), 100, age=AGE, by_name=True)
    size = f"{len(sample.assignments):,} grants"
    ours = our_plan(sample, "arm")
    yield Figure(f"`plan --check`, {size}", str(ours))
    yield at_most("Its memory", ours.usage.megabytes, 150, "MB")
    if not terraform.is_installed():
        yield Figure("`terraform plan`", f"not installed: `{terraform.INSTALL}`")
        return

    with tempfile.TemporaryDirectory() as folder, serve(tenant, folder, LATENCY) as server:
        peer = terraform.Terraform(Path(folder), server, sample.subscriptions[0])
        _import_grants(peer, tenant)
        theirs = terraform_plan(peer, tenant, "arm")
        yield Figure(f"`terraform plan`, {size} ({peer.versions()})", str(theirs))
        yield at_least("Faster than that by", theirs.usage.wall / ours.usage.wall, 75, "times")
        yield at_least("Fewer ARM calls by", theirs.calls / ours.calls, 50, "times")
        theirs = terraform_plan(peer, tenant, "arm", "-parallelism=32")
        yield Figure("`terraform plan -parallelism=32`", str(theirs))
        yield Figure("Faster than that by", f"{theirs.usage.wall / ours.usage.wall:.1f} times")


def our_plan(sample: SampleTenant, api: str) -> PlanCost:
    """The typical cost of `plan --check`, over five runs."""
    tenant = sample.tenant
    with deployed(sample, LATENCY) as deployment:
        deployment.first_run()
        usages, calls = [], []
        for _ in range(5):
            tenant.clear_log()
            usages.append(deployment.command("plan", "--check"))
            calls.append(tenant.call_counts[api])
        return PlanCost(typical(usages), max(calls), api)


def terraform_plan(peer: terraform.Terraform, tenant: Tenant, api: str, *options: str) -> PlanCost:
    tenant.clear_log()
    tenant.faults_fired.clear()
    # With -detailed-exitcode a plan that is not empty exits with 2, for which `timed` raises.
    usage = timed(peer.command("plan", "-detailed-exitcode", *options), peer.environment)
    expect(not tenant.faults_fired, "Terraform was throttled, which is not what is compared.")
    return PlanCost(usage, tenant.call_counts[api], api)


def _import_grants(peer: terraform.Terraform, tenant: Tenant) -> None:
    """Give Terraform the state that `terraform import` would, without 2,000 imports.

    The provider reads one grant into state itself. The rest are that one with their own keys.
    Each grant is a resource of its own, since one `for_each` over them all is far slower to plan.
    """
    grants = {
        f"grant_{number}": {
            "scope": grant.node.id,
            "role_definition_id": f"{grant.node.subscription}"
            f"/providers/Microsoft.Authorization/roleDefinitions/{grant.role}",
            "principal_id": grant.principal,
        }
        for number, grant in enumerate(tenant.grants())
    }
    ids = {name: "|".join(arguments.values()) for name, arguments in grants.items()}
    peer.declare({_RESOURCE: {"grant_0": grants["grant_0"]}})
    peer.run("import", f"{_RESOURCE}.grant_0", ids["grant_0"])
    state = json.loads(peer.state_file.read_text(encoding="utf-8"))
    (resource,) = state["resources"]
    (instance,) = resource["instances"]
    state["resources"] = []
    for name, arguments in grants.items():
        kind = tenant.principal(arguments["principal_id"]).type
        attributes = instance["attributes"] | arguments | {"id": ids[name], "principal_type": kind}
        instances = [instance | {"attributes": attributes}]
        state["resources"].append(resource | {"name": name, "instances": instances})
    peer.state_file.write_text(json.dumps(state), encoding="utf-8")
    peer.declare({_RESOURCE: grants})
