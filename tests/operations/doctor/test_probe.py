"""`doctor --probe` reads the tenant's switches rightly, and leaves nothing behind."""

import json
import signal
from datetime import UTC, datetime, timedelta
from itertools import count, product
from pathlib import Path

import pytest

from reconciler.demo.stage import Stage
from reconciler.operations.pause import pause
from reconciler.sandbox import Fault, SimClock, Switches, Tenant, positions
from tests.support.commands import run

ASKED = ("extend", "update", "update_missing", "after_expiry", "omitted_condition")
DAY = timedelta(days=1)


class ProbedTenant:
    def __init__(self, **switches):
        self.tenant = tenant = Tenant(
            SimClock(datetime(2027, 1, 4, tzinfo=UTC)), Switches(**switches)
        )
        self.subscription = tenant.add_subscription("secret-project")
        self.scope = tenant.add_resource_group(self.subscription, "Secret-Group")
        self.user = tenant.add_user("tester")
        tenant.give_rights(self.subscription)
        # The nearest things to the probe's own grant.
        tenant.grant("eligible", self.subscription, "Reader", self.user)
        tenant.grant("eligible", self.scope, "Contributor", self.user)
        tenant.grant("active", self.subscription, "Reader", self.user)
        self.stage = Stage(tenant)
        self.stage.clock.advance(DAY)
        self.others = self.grants()
        # Called with the number of each sleep, before it.
        self.on_sleep = lambda number: None
        self.sleeps = 0

    def grants(self):
        return {(grant.key, grant.name) for grant in self.tenant.grants()}

    def its_grant(self):
        return self.tenant.find("eligible", self.scope, "Reader", self.user)

    def command_runtime(self):
        runtime = self.stage.command_runtime()
        advance = runtime.sleep

        def sleep(seconds):
            self.sleeps += 1
            self.on_sleep(self.sleeps)
            advance(seconds)

        runtime.sleep = sleep
        return runtime

    def probe(self, *flags, principal=None, **options):
        where = ("--scope", self.scope, "--principal", principal or self.user)
        return run(self, "doctor", "--probe", *where, *flags, **options)

    def answers(self):
        result = self.probe("--yes", "--json")
        assert result.exit_code == 0, result.stderr
        report = json.loads(result.stdout)
        assert report["clean"]
        assert self.grants() == self.others
        return report["answers"]


def truth(world):
    answers = {name: getattr(world.tenant.switches, name) for name in ASKED}
    switches = world.tenant.switches
    answers["resent_condition"] = "keep"
    answers["extend_shape"] = "unknown" if switches.extend == "refused" else switches.extend_shape
    can_update = switches.update == "allowed"
    answers["update_other_kind"] = switches.update_other_kind if can_update else "unknown"
    if answers["update"] == answers["extend"] == "refused":
        answers |= dict.fromkeys(("resent_condition", "omitted_condition"), "unknown")
    return answers


def interrupt(*_):
    raise KeyboardInterrupt


def interrupting(handle, number, when):
    """Ctrl-C comes just before or just after the tenant has the write with this number."""
    writes = count()

    def interrupted(request):
        now = request.is_write and next(writes) == number
        if now and when == "before":
            interrupt()
        response = handle(request)
        return interrupt() if now else response

    return interrupted


@pytest.mark.parametrize(
    "values", list(product(*(positions()[name] for name in ASKED))), ids="-".join
)
def test_every_combination_of_the_switches_in_question_is_told_apart(values):
    world = ProbedTenant(**dict(zip(ASKED, values, strict=True)))
    assert world.answers() == truth(world)
    # An expired grant could still be renewed at its holder's request.
    assert (
        world.tenant.history("eligible", world.scope, "Reader", world.user)[-1].ended_why
        == "removed"
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [(n, value) for n, values in positions().items() if n not in ASKED for value in values[1:]],
)
@pytest.mark.parametrize("unusual", [False, True])
def test_no_other_switch_misleads_it(name, value, unusual):
    asked = {"extend": "any_time", "update_missing": "error", "after_expiry": "renew_only"}
    world = ProbedTenant(
        **{name: value}, **(asked | {"omitted_condition": "keep"} if unusual else {})
    )
    assert world.answers() == truth(world)


@pytest.mark.parametrize(
    "fault",
    [
        *(Fault.fail(503), Fault.throttle(30), Fault.throttle(None), Fault.commit_then_fail()),
        *(Fault.lost_reply(), Fault.no_connection()),
        Fault.fail(400, "PendingRoleAssignmentRequest"),
    ],
    ids=lambda fault: f"{fault.kind}-{fault.status}",
)
def test_a_passing_fault_on_each_request_is_not_taken_for_an_answer(fault):
    world, seen = ProbedTenant(extend="any_time"), set()

    def first_time(request):
        if request.is_write and request.path not in seen:
            seen.add(request.path)
            return fault
        return None

    world.tenant.fault = first_time
    assert world.answers() == truth(world)


def test_it_takes_as_long_as_it_says_and_its_result_names_nothing_of_the_tenant():
    world = ProbedTenant()
    started = world.stage.clock()
    result = world.probe(principal="tester@example.com", answer="y")
    assert timedelta(minutes=20) < world.stage.clock() - started < timedelta(minutes=26)
    assert "within_14_days" in result.stdout
    assert "400 InvalidRoleAssignmentRequest" in result.stdout
    shared = (result.stdout + world.probe("--yes", "--json").stdout).lower()
    tenant = world.tenant
    ids = (tenant.id, tenant.service_id, world.user, world.subscription.split("/")[2])
    for private in (*ids, "tester", "secret", *(call.name for call in tenant.writes)):
        assert private not in shared


def test_every_request_is_in_the_audit_trail():
    world = ProbedTenant()
    world.answers()
    audited = {entry.id: entry.result for entry in world.stage.store.audit.between()}
    sent = {c.name: "accepted" if c.changed else "refused" for c in world.tenant.writes}
    assert audited == sent


@pytest.mark.parametrize(
    "switches",
    [
        {},
        {"lag": timedelta(minutes=1)},
        {"commit_then_fail": True},
        {"update_other_kind": "delete"},
    ],
)
@pytest.mark.parametrize("when", ["before", "after"])
def test_ctrl_c_around_any_request_leaves_nothing(switches, when):
    whole = ProbedTenant(**switches)
    whole.answers()
    for number in range(len(whole.tenant.writes) - 1):
        world = ProbedTenant(**switches)
        world.tenant.handle = interrupting(world.tenant.handle, number, when)
        result = world.probe("--yes")
        assert (result.exit_code, world.grants()) == (130, world.others), number
        assert "may stay" not in result.stderr


@pytest.fixture
def ctrl_c_interrupts():
    """SIGINT acts as on a terminal, although a shell has background jobs ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c_interrupts")
@pytest.mark.parametrize("number", [1, 2, 3, 4])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_any_wait_leaves_nothing(number, ending):
    world = ProbedTenant()
    world.on_sleep = lambda n: signal.raise_signal(ending) if n == number else None
    result = world.probe("--yes")
    assert (result.exit_code, world.grants()) == (130, world.others)
    assert signal.getsignal(signal.SIGTERM) is not signal.default_int_handler


def test_a_second_ctrl_c_says_what_is_left_and_the_next_probe_removes_it():
    world = ProbedTenant()
    world.on_sleep = interrupt
    result = world.probe("--yes", "--json")
    assert (result.exit_code, json.loads(result.stdout)["clean"]) == (130, False)
    assert f"may stay eligible for Reader at {world.scope} until" in result.stderr
    assert world.its_grant().end < world.stage.clock() + 30 * DAY
    world.on_sleep = lambda number: None
    assert world.answers() == truth(world)


def test_the_manual_lists_every_key_of_its_json():
    report = json.loads(ProbedTenant().probe("--yes", "--json").stdout)
    manual = (Path(__file__).parents[3] / "docs/commands.md").read_text(encoding="utf-8")
    listed = manual.partition("With `--probe`")[2].partition("\n- ")[0]
    assert [key for key in (*report, *report["requests"][0]) if f"`{key}`" not in listed] == []


def test_a_pause_ends_it_with_nothing_but_the_removal():
    world = ProbedTenant()
    world.on_sleep = lambda number: (pause(world.stage.runtime), world.tenant.clear_log())
    result = world.probe("--yes")
    assert (result.exit_code, world.grants()) == (1, world.others)
    assert [call.request_type for call in world.tenant.writes] == ["AdminRemove"] * 2


def test_under_a_lock_it_lets_its_grant_expire():
    world = ProbedTenant()
    world.tenant.lock(world.scope)
    result = world.probe("--yes")
    assert (result.exit_code, world.grants()) == (1, world.others)
    assert "ResourceIsLocked" in result.stderr


def test_when_azure_goes_away_it_says_what_is_left():
    world = ProbedTenant()
    world.on_sleep = lambda number: setattr(world.tenant, "fault", lambda _: Fault.fail(503))
    result = world.probe("--yes")
    assert result.exit_code == 1
    assert world.its_grant()
    assert "may stay eligible" in result.stderr


@pytest.mark.parametrize("lag", [timedelta(0), timedelta(minutes=9)])
@pytest.mark.parametrize("type_", ["eligible", "active"])
def test_a_grant_that_the_principal_already_has_is_not_touched(type_, lag):
    world = ProbedTenant(lag=lag, update_other_kind="delete")
    world.tenant.grant(type_, world.scope, "Reader", world.user)
    before = world.grants()
    result = world.probe("--yes")
    assert (result.exit_code, world.grants()) == (1, before)
    assert f"already {type_}" in result.stderr


@pytest.mark.parametrize("obstacle", ["plain assignment", "MFA"])
def test_where_no_active_grant_can_be_made_the_rest_is_still_answered(obstacle):
    world = ProbedTenant()
    if obstacle == "MFA":
        rules = {"Enablement_Admin_Assignment": {"enabledRules": ["MultiFactorAuthentication"]}}
        world.tenant.set_policy(world.scope, "Reader", rules=rules)
    else:
        world.tenant.grant("rbac", world.scope, "Reader", world.user)
    world.others = world.grants()
    assert world.answers() == truth(world) | {"update_other_kind": "unknown"}


def test_an_expired_grant_is_no_obstacle():
    world = ProbedTenant(after_expiry="renew_only")
    world.tenant.grant("eligible", world.scope, "Reader", world.user, end=world.stage.clock() + DAY)
    world.stage.clock.advance(2 * DAY)
    assert world.answers() == truth(world)


@pytest.mark.parametrize(("days", "extend"), [(15, "within_14_days"), (7, "unknown")])
def test_a_short_policy_leaves_unknown_only_what_it_must(days, extend):
    world = ProbedTenant()
    world.tenant.set_policy(world.scope, "Reader", eligible_max=days * DAY)
    assert world.answers() == truth(world) | {"extend": extend}


def test_if_azure_takes_no_condition_on_reader_the_rest_is_still_answered():
    world = ProbedTenant()
    world.tenant.fault = lambda request: (
        Fault.fail(400, "InvalidCondition") if b"conditionVersion" in request.body else None
    )
    unknown = dict.fromkeys(("resent_condition", "omitted_condition"), "unknown")
    assert world.answers() == truth(world) | unknown


def only_reader(world):
    world.tenant.take_rights(world.subscription)
    world.tenant.give_rights(world.subscription, "Reader")


def declared(world):
    cells = {"Scope": world.scope, "Role": "Reader", "Principal": world.user}
    world.stage.put("Assignments", "team", "tester", **cells)
    world.stage.step()


def needs_a_ticket(world):
    rules = {"Enablement_Admin_Eligibility": {"enabledRules": ["Ticketing"]}}
    world.tenant.set_policy(world.scope, "Reader", rules=rules)


@pytest.mark.parametrize(
    ("prepare", "said"),
    [
        (only_reader, "You need User Access Administrator"),
        (declared, "Row Assignments team/tester is about that very grant"),
        (needs_a_ticket, "Choose a scope where Reader's policy"),
        (lambda w: run(w, "pause"), "paused"),
        (lambda w: setattr(w.tenant, "licensed", False), "AadPremiumLicenseRequired"),
        (lambda w: setattr(w, "scope", w.scope + "-typo"), "ResourceGroupNotFound"),
        (lambda w: setattr(w, "user", w.tenant.id), "Give the object id of a user"),
        (lambda w: setattr(w, "user", "nobody@example.com"), "Nobody is called"),
        (lambda w: setattr(w, "user", w.tenant.add_service_principal("app")), "a user or a group"),
        (lambda w: w.tenant.set_policy(w.scope, "Reader", eligible_max="PT2H"), "too short"),
    ],
)
def test_where_it_cannot_work_it_says_why_and_changes_nothing(prepare, said):
    world = ProbedTenant()
    prepare(world)
    result = world.probe("--yes")
    assert (result.exit_code, [call for call in world.tenant.writes if call.changed]) == (1, [])
    assert said in result.stderr


@pytest.mark.parametrize("answer", ["n", None])
def test_it_asks_first(answer):
    world = ProbedTenant()
    result = world.probe(answer=answer)
    assert (result.exit_code, world.tenant.writes) == (1, [])
    assert f"eligible for Reader at {world.scope}" in result.stderr


def test_it_needs_no_storage():
    world = ProbedTenant()
    runtime = world.command_runtime()
    runtime.backend = None
    world.command_runtime = lambda: runtime
    assert world.answers() == truth(world)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--probe"], "needs --scope and --principal"),
        (["--principal", "a@example.com"], "only for --probe"),
        (["--probe", "--scope", "prod", "--principal", "a@example.com"], "not a scope"),
        (["--probe", "--scope", Tenant.id, "--principal", "tester"], "use an object id"),
        (["--probe", "--scope", Tenant.id, "--principal", "sp:app"], "cannot be eligible"),
    ],
)
def test_wrong_usage_is_explained(flags, said):
    result = run(ProbedTenant(), "doctor", *flags)
    assert result.exit_code == 2
    assert said in result.stderr
