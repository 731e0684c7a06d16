"""Commands in a tenant that throttles, that has no licence, or that is not the signed-in one."""

import json
from datetime import timedelta

import pytest

from reconciler.sandbox import Fault
from reconciler.sandbox.graph import principals


def refuse(estate, fault, seconds, meant=lambda request: request.is_pim):
    until = estate.tenant.clock() + timedelta(seconds=seconds)
    estate.tenant.fault = lambda r: fault if meant(r) and estate.tenant.clock() < until else None


def grants(scan):
    return {(each["type"], each["principal_name"], *each["findings"]) for each in scan["grants"]}


@pytest.mark.parametrize("fault", [Fault.throttle(5), Fault.throttle(None), Fault.no_licence()])
def test_scan_waits_as_asked_and_says_so_once(estate, fault):
    estate.grant("active", estate.sub, "Reader", estate.team)
    refuse(estate, fault, 5)
    result = estate.run("scan", "--scope", estate.sub, "--json")
    assert (result.exit_code, grants(json.loads(result.stdout))) == (0, {("active", "Web Team")})
    assert result.stderr.count("Waiting") == 1


def test_scan_waits_for_graph_too(estate):
    estate.tenant.licensed = False
    estate.grant("rbac", estate.sub, "Reader", estate.team)
    refuse(estate, Fault.throttle(30), 30, lambda request: request.service == "graph")
    assert grants(estate.json("scan", "--scope", estate.sub)) == {("rbac", "Web Team")}


@pytest.mark.parametrize("asked", [20, 3600])
def test_a_command_gives_up_after_minutes_however_many_subscriptions_there_are(estate, asked):
    for number in range(10):
        estate.tenant.add_subscription(f"s{number}", estate.group)
    refuse(estate, Fault.throttle(asked), 9999)
    result = estate.run("scan", "--scope", estate.group)
    assert result.exit_code == 1
    assert "Try again in a few minutes" in result.stderr
    assert estate.tenant.clock() - estate.now < timedelta(minutes=3)


def test_the_time_that_refusals_take_counts_while_pim_answers_nothing(estate):
    def refuse_slowly(request):
        if not request.is_pim:
            return None
        # As for a read that queues behind many others.
        estate.tenant.clock.advance(timedelta(seconds=40))
        return Fault.throttle(5)

    estate.tenant.fault = refuse_slowly
    result = estate.run("scan", "--scope", estate.sub)
    assert result.exit_code == 1
    assert "Try again in a few minutes" in result.stderr
    assert estate.tenant.clock() - estate.now < timedelta(minutes=3)


@pytest.mark.parametrize("position", ["retry_after", "licence"])
def test_a_management_group_is_scanned_whole_under_pims_own_limit(estate, position):
    estate.tenant.switches.pim_throttle = position
    for number in range(20):
        subscription = estate.tenant.add_subscription(f"s{number}", estate.group)
        estate.grant("active", subscription, "Reader", estate.team)
    found = estate.json("scan", "--scope", estate.group)
    assert [each["type"] for each in found["grants"]].count("active") == 20
    assert 0 < estate.tenant.faults_fired["bucket_empty"] < 10


def test_without_a_licence_scan_shows_plain_assignments_and_says_why(estate):
    estate.tenant.licensed = False
    estate.grant("rbac", estate.web, "Reader", estate.team)
    result = estate.run("scan", "--scope", estate.sub)
    assert result.exit_code == 0
    assert "rbac Reader for Web Team at Production/Web" in result.stdout
    assert "no licence for PIM" in result.stderr
    estate.tenant.graph_permissions = set()
    assert grants(estate.json("scan", "--scope", estate.sub)) == {("rbac", None)}


def test_without_a_licence_adopt_and_import_write_rows(estate):
    estate.tenant.licensed = False
    estate.grant("rbac", estate.web, "Reader", estate.team)
    estate.grant("rbac", estate.sub, "Reader", estate.user)
    line = {"scope": estate.web, "roleDefinitionName": "Reader", "principalId": estate.team}
    line["roleDefinitionId"] = estate.tenant.role_id("Reader")
    line["type"] = "Microsoft.Authorization/roleAssignments"
    estate.json("import", estate.file([line]), "--yes")
    assert estate.cells("Type", "Principal") == [("rbac", estate.team)]
    estate.json("adopt", "--scope", estate.sub, "--yes")
    assert set(estate.cells("Type", "Principal")) == {("rbac", estate.team), ("rbac", estate.user)}
    estate.assert_plan_is_empty()


def test_adopt_takes_nothing_for_plain_where_the_service_has_heard_from_pim(estate):
    estate.stage.put("Scopes", "a", "b", Scope=estate.group)
    estate.stage.step()
    new = estate.tenant.add_subscription("new", estate.group)
    estate.grant("active", new, "Reader", estate.team)
    refuse(estate, Fault.no_licence(), 9999)
    assert estate.run("adopt", "--scope", new, "--yes").exit_code == 1
    assert estate.cells("Type") == []


def test_a_later_answer_corrects_what_scan_took_for_plain(estate):
    estate.grant("active", estate.group, "Reader", estate.team)
    refuse(estate, Fault.no_licence(), 9999, lambda r: r.is_pim and estate.sub not in r.path)
    found = estate.json("scan", "--scope", estate.group, code=1)
    assert (found["grants"], len(found["unread"])) == ([], 1)


def test_a_subscription_of_another_tenant_gets_advice_on_signing_in(estate):
    foreign = f"/subscriptions/{estate.tenant.new_guid()}"
    estate.tenant.foreign_subscriptions.add(foreign)
    estate.stage.put("Scopes", "a", "b", Scope=foreign)
    for command in (("scan", "--scope", foreign), ("plan",), ("doctor",)):
        result = estate.run(*command)
        assert (result.exit_code, "az login --tenant" in result.output) == (1, True)
        assert "Reader" not in result.output


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("ExpiredAuthenticationToken", "clock"),
        ("InvalidAuthenticationTokenAudience", "RECONCILER_CLOUD"),
        ("InvalidAuthenticationToken", "az login"),
    ],
)
def test_a_refused_token_is_not_taken_for_a_missing_role(estate, code, advice):
    refuse(estate, Fault.fail(401, code), 9999, lambda request: request.service == "arm")
    said = estate.run("scan", "--scope", estate.sub).stderr
    assert advice in said
    assert "Reader" not in said


@pytest.mark.parametrize("least", ["Directory.Read.All", "User.Read.All"])
def test_only_the_deleted_look_deleted_with_user_read_all(estate, least):
    tenant = estate.tenant
    tenant.switches.get_by_ids, tenant.graph_permissions = least, {"User.Read.All"}
    for principal in (estate.team, estate.app, estate.user):
        estate.grant("rbac", estate.sub, "Reader", principal)
    tenant.delete_principal(estate.user)
    found = estate.json("scan", "--scope", estate.sub)["grants"]
    assert [each["principal"] for each in found if each["findings"]] == [estate.user]


def test_a_name_that_graph_throttles_inside_a_batch_is_asked_for_again(estate, monkeypatch):
    answer = principals._list_principals

    def throttled_at_first(context, *arguments):
        if context.tenant.now < estate.now + timedelta(seconds=10):
            raise Fault.throttle(10).refusal()
        return answer(context, *arguments)

    monkeypatch.setattr(principals, "_list_principals", throttled_at_first)
    estate.grant("rbac", estate.sub, "Reader", estate.team)
    cells = {"Type": "rbac", "Scope": estate.sub, "Role": "Reader", "Principal": "group:Web Team"}
    estate.stage.put("Assignments", "a", "b", **cells)
    estate.assert_plan_is_empty()


def test_without_a_licence_a_command_waits_once_and_not_for_each_subscription(estate):
    estate.tenant.licensed = False
    for number in range(10):
        estate.tenant.add_subscription(f"s{number}", estate.group)
    estate.stage.put("Scopes", "a", "b", Scope=estate.group)
    assert estate.run("scan", "--scope", estate.group).stderr.count("Waiting") == 1
    estate.stage.step()
    assert "Waiting" not in estate.run("plan").stderr
