"""The console's pages, in a tenant of 100,000 grants in 500 shards."""

import json
import statistics
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.console_changes import RECORDING
from benchmarks.console_visits import Page, hardest_histories
from benchmarks.deployment import Deployment, live_tenant
from benchmarks.figures import Figure, at_most, number
from benchmarks.growth import GRANTS_IN_A_SHARD
from benchmarks.processes import timed
from benchmarks.sample_tenant import MIXED, SampleTenant, build
from benchmarks.settled import settled
from reconciler.store.backend import Backend, Entity

# One of the sample's people, who also edits the first subscription's partition.
_LEAD = "engineer-1@example.com"
_AUDITOR = "engineer-2@example.com"
_OPERATOR = "engineer-4@example.com"
_APPROVER = "engineer-5@example.com"
_ORIGIN = "https://console.example"
_MOST_HOLDS = 50
_PAGE_SECONDS = 0.5


def measure(scale: float) -> Iterator[Figure]:
    sample = build(live_tenant(), max(2, round(500 * scale)), GRANTS_IN_A_SHARD, MIXED)
    with settled(sample, partial(_add_reviews_and_holds, sample)) as deployment:
        yield from figures(deployment)


def _add_reviews_and_holds(sample: SampleTenant, backend: Backend) -> None:
    """Put every row under review, give one team an editor, and add rows that will be held."""
    scope = {"Scope": sample.group, "Mode": "enforce", "ReviewEvery": "14d", "Approvers": _APPROVER}
    backend.tables.put("Scopes", Entity("platform", "all", scope))
    team = {"Partition": sample.assignments[0].partition, "Editors": _LEAD}
    backend.tables.put("Delegations", Entity("platform", "first", team))
    for subscription in sample.subscriptions[1 : 1 + _MOST_HOLDS]:
        owner = {"Scope": subscription, "Role": "Owner", "Principal": _LEAD}
        backend.tables.put("Assignments", Entity("owners", subscription[-36:], owner))


def figures(deployment: Deployment) -> Iterator[Figure]:
    sample = deployment.sample
    settings = {
        "WEBSITE_AUTH_ENABLED": "True",
        "RECONCILER_CONSOLE_URL": _ORIGIN,
        "RECONCILER_CONSOLE_AUDITORS": _id_of(sample, _AUDITOR),
        "RECONCILER_CONSOLE_OPERATORS": _id_of(sample, _OPERATOR),
    }
    pages = _pages(sample)
    command = [sys.executable, "-m", "benchmarks.console_visits", json.dumps(list(pages.values()))]
    usage = timed(command, deployment.environment | settings)
    visits = [json.loads(line) for line in usage.output.splitlines()]

    wall, cpu = visits[0][0]
    what = f"A new process and its first page, {len(sample.assignments):,} grants"
    yield at_most(what, wall, 5, "s", f"{number(cpu)} s of CPU")
    warm = {what: costs[1:] for what, costs in zip(pages, visits, strict=True)}
    yield from _timed_pages("warm pages", warm)
    wall, cpu = max(costs[0] for costs in visits[1:])
    yield at_most("The slowest first visit to another", wall, 5, "s", f"{number(cpu)} s of CPU")

    people = (_id_of(sample, name) for name in (_LEAD, _OPERATOR))
    command = [sys.executable, "-m", "benchmarks.console_changes", *people]
    changing = timed(command, deployment.environment | settings)
    steps = json.loads(changing.output)
    # Most of that is Azurite, which searches the day's audit entries for each one that it adds.
    wall, cpu = _medians(steps.pop(RECORDING))
    yield from _timed_pages("pages while storage changes", steps)
    yield Figure(RECORDING, f"{number(wall)} s ({number(cpu)} s of CPU)")
    yield at_most("Memory", max(usage.megabytes, changing.megabytes), 1000, "MB")


def _timed_pages(kind: str, visits: dict[str, list[list[float]]]) -> Iterator[Figure]:
    """Each page's time against the target, and then the median and the slowest of them."""
    walls = {}
    for what, costs in visits.items():
        walls[what], cpu = _medians(costs)
        figure = at_most(what, walls[what], _PAGE_SECONDS, "s", f"{number(cpu)} s of CPU")
        yield figure._replace(is_detail=True)
    median = statistics.median(walls.values())
    yield Figure(f"The median of {len(walls)} {kind}", f"{number(median)} s")
    slowest = max(walls, key=lambda what: walls[what])
    yield at_most("The slowest of them", walls[slowest], _PAGE_SECONDS, "s", slowest)


def _medians(costs: list[list[float]]) -> tuple[float, float]:
    """The median seconds and CPU seconds of several visits."""
    wall, cpu = map(statistics.median, zip(*costs, strict=True))
    return wall, cpu


def _pages(sample: SampleTenant) -> dict[str, Page]:
    auditor, lead, operator = (_id_of(sample, name) for name in (_AUDITOR, _LEAD, _OPERATOR))
    rows, few, first = len(sample.assignments), GRANTS_IN_A_SHARD, sample.subscriptions[0]
    total = f"{rows + min(_MOST_HOLDS, len(sample.subscriptions) - 1):,}"
    grant = {"Principal": _AUDITOR, "Scope": "product-000/web", "Role": "AcrPull", "End": "90"}
    grant |= {"Justification": "On call", "Type": "eligible", "Partition": "product-000"}
    row = "/rows/edit?partition=product-000&row=grant-0001"
    return {
        "What needs attention": Page(auditor, "/", f"<b>{rows:,}</b>"),
        "What needs attention, for a team's editor": Page(lead, "/", f"<b>{few}</b>"),
        "All access, its last page": Page(auditor, "/access?page=99999", f"{total} grants"),
        "A search with a filter": Page(auditor, "/access?q=product-001+web&type=rbac", "10 of"),
        "A subscription": Page(auditor, f"/scope?id={first}", f"{few} grants"),
        "The management group": Page(auditor, f"/scope?id={sample.group}", f"{total} grants"),
        "A person": Page(auditor, f"/person?id={lead}", "Granted directly"),
        "Approvals": Page(operator, "/approvals", "Owner"),
        "A team's review": Page(lead, "/reviews", "Page 1 of 4<"),
        "All teams' reviews": Page(auditor, "/reviews", 'rel="next"'),
        "All teams' reviews, for a reviewer": Page(
            operator, "/reviews?page=3", "Record the decisions"
        ),
        "History": Page(auditor, "/history", 'rel="next"'),
        "A team's history": Page(lead, "/history", 'rel="next"'),
        "The table of scopes": Page(auditor, "/tables", "enforce"),
        "The form that gives access": Page(lead, "/rows/new", "<h1>Give access"),
        "The picker of people": Page(lead, "/suggestions?kind=principal&q=team-3", "team-3"),
        "The picker of scopes": Page(lead, "/suggestions?kind=scope&q=product-000", "product-000"),
        "The picker of roles": Page(lead, f"/suggestions?kind=role&q=read&scope={first}", "Reader"),
        "A preview of new access": Page(lead, "/rows/new", "<h1>Check the new access", grant),
        "The form that edits a row": Page(lead, row, "grant-0001"),
        "A preview of a change": Page(lead, row, "<h1>Check the change", {"Until": "2099-01-01"}),
        "History searched for one person": Page(auditor, f"/history?principal={_LEAD}", "Added"),
        "History searched by display name": Page(auditor, "/history?principal=team-3", "Added"),
        "A subscription's history": Page(auditor, f"/history?scope={first}", 'rel="next"'),
        "A row's history": Page(lead, "/history?row=Assignments/product-000/grant-0001", "Added"),
        **hardest_histories(operator, _id_of(sample, _APPROVER), sample.group),
    }


def _id_of(sample: SampleTenant, name: str) -> str:
    return sample.tenant.directory.candidates(name)[0].id
