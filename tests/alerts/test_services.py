"""The requests that each service would get. Every plugin's address is pointed at a server on loopback."""

import json
import re
from dataclasses import replace
from urllib.parse import parse_qs

import pytest
import requests
from apprise import plugins
from prefect.blocks import notifications as blocks

from evalsteps.alerts import apprise_1
from evalsteps.alerts.environment import services_in
from evalsteps.alerts.text import Message, size, texts_within
from evalsteps.flows.blocks import send_through
from evalsteps.support.errors import RunError

REPORT = "s3://audits/history/weekly/2026-03-02_20260302T060000123456Z_0a1b2c3d/report.html"
CAUSES = [f"recall ≥ 0.7 is breached where region is {number}: {'far too low, ' * 25}" for number in range(30)]
FAILED = Message("weekly", "2026-03-02", "failed", "failure", CAUSES, REPORT)
WARNING = replace(FAILED, headline="warning", kind="warning", causes=CAUSES[:1])
CLEAR = replace(FAILED, headline="all clear", kind="success", causes=["2 gates passed."])
TWILIO = f"twilio://AC{'a' * 32}:{'b' * 32}@15550100100/15550100101"
PAGERDUTY_OPTION = re.compile("pagerduty:.*[?](action|dedup)=")


def is_known(scheme):
    return scheme in plugins.N_MGR


@pytest.fixture(autouse=True)
def on_loopback(receiver, monkeypatch):
    here = f"http://{receiver.address}/api"
    for scheme in filter(is_known, ("pagerduty", "opsgenie", "jira", "squadcast")):
        monkeypatch.setattr(f"apprise.plugins.{scheme}.{scheme.upper()}_API_LOOKUP", {"us": here})
    for scheme in filter(is_known, ("pagertree", "splunk", "firehydrant", "ilert", "incidentio", "signl4", "discord")):
        monkeypatch.setattr(plugins.N_MGR[scheme], "notify_url", here)
    monkeypatch.setattr(plugins.N_MGR["twilio"], "notify_sms_url", here)


@pytest.fixture
def send(receiver, monkeypatch):
    """Call it with a URL or a block. Each message gets a new plugin, as each run has."""

    def through(channel, *messages):
        for message in messages:
            if isinstance(channel, str):
                if apprise_1.is_installed() and (
                    not is_known(channel.split(":")[0]) or PAGERDUTY_OPTION.match(channel)
                ):
                    pytest.skip("needs Apprise 2")
                monkeypatch.setenv("OPS", channel.format(here=receiver.address))
                (service,) = services_in("OPS")
                service.send(message)
            else:
                send_through(channel(), message)
        return [json.loads(body) if body.startswith("{") else parse_qs(body) for _, body in receiver.taken]

    return through


def pagerduty_block():
    return blocks.PagerDutyWebHook(integration_key="routing", api_key="key")


def opsgenie_block():
    return blocks.OpsgenieWebhook(apikey="key")


@pytest.mark.parametrize(
    ("channel", "text_in", "limit"),
    [
        ("pagerduty://routing@key", lambda sent: sent["payload"]["summary"], 1024),
        (pagerduty_block, lambda sent: sent["payload"]["summary"], 1024),
        ("discord://1234/token", lambda sent: sent["content"], 2000),
        (lambda: blocks.DiscordWebhook(webhook_id="1234", webhook_token="token"), lambda sent: sent["content"], 2000),
        ("splunk://routing@key", lambda sent: sent["state_message"], 400),
        (TWILIO, lambda sent: sent["Body"][0], 160),
    ],
)
@pytest.mark.parametrize("name", ["weekly", "weekly" * 100], ids=len)
def test_the_text_fits_with_its_headline_count_and_link(channel, text_in, limit, name, send):
    (sent,) = send(channel, replace(FAILED, audit=name))
    text = text_in(sent)
    assert len(text) <= limit
    assert "weekly" in text and ": failed." in text and text.endswith(REPORT)
    shown = text.count("\n- ")
    assert (f"And {30 - shown} more." if shown else "30 causes.") in text


def test_every_limit_is_kept_or_else_a_text_without_the_link_follows():
    for limit in range(40, 4000, 37):
        *over, (title, body) = texts_within(FAILED, lambda *text, limit=limit: size("".join(text)) <= limit, 60)
        assert size(title + body) <= limit
        assert (over[0][1] if over else body).endswith(REPORT)


def test_a_short_title_keeps_its_headline(send):
    (sent,) = send("splunk://routing@key", replace(WARNING, audit="w" * 80))
    assert len(sent["entity_display_name"]) <= 60 and sent["entity_display_name"].endswith(" warning")


@pytest.mark.parametrize(
    ("channel", "key", "state", "closed"),
    [
        ("pagerduty://routing@key", "dedup_key", "event_action", "resolve"),
        ("pagerduty://routing@key?action=map", "dedup_key", "event_action", "resolve"),
        (pagerduty_block, "dedup_key", "event_action", "resolve"),
        ("pagertree://int_abcdefghijk", "id", "event_type", "resolve"),
        ("splunk://routing@key", "entity_id", "message_type", "RECOVERY"),
        ("firehydrant://token", "idempotency_key", "status", "CLOSED"),
        ("goalert://{here}/0a1b2c3d-1111-4222-8333-0a1b2c3d4e5f", "dedup", "action", "close"),
        ("ilert://key", "alertKey", "eventType", "RESOLVE"),
        ("incidentio://source/token", "deduplication_key", "status", "resolved"),
        ("opsimate://key@{here}", "id", "status", "resolved"),
        ("signl4://secret", "X-S4-ExternalID", "X-S4-Status", "resolved"),
        ("squadcast://key", "event_id", "status", "resolve"),
    ],
)
def test_the_all_clear_closes_the_audits_own_incident(channel, key, state, closed, send):
    sent = send(channel, WARNING, FAILED, CLEAR, replace(FAILED, audit="daily"))
    assert [each.get(state) == closed for each in sent] == [False, False, True, False]
    assert sent[0][key] == sent[1][key] == sent[2][key] != sent[3][key]


@pytest.mark.parametrize("channel", ["opsgenie://key", "jira://key", opsgenie_block, "opsgenie://key?alias=mine"])
def test_the_all_clear_closes_by_alias(channel, send, receiver):
    opened, _ = send(channel, FAILED, CLEAR)
    close = f"/api/{opened['alias']}/close?identifierType=alias"
    assert receiver.taken[1][0] == close
    assert (opened["alias"] == "mine") == ("mine" in str(channel))
    receiver.refusals[close] = 1
    with pytest.raises(RunError, match="HTTP 500"):
        send(channel, CLEAR)


@pytest.mark.parametrize(
    "channel",
    ["opsgenie://key/#a/#b", "jira://key/#a/#b", lambda: blocks.OpsgenieWebhook(apikey="key", target_team=["a", "b"])],
)
def test_every_responder_is_paged_by_one_request(channel, send):
    (sent,) = send(channel, FAILED)
    assert sorted(each["name"] for each in sent["responders"]) == ["a", "b"]


@pytest.mark.parametrize(("settings", "severity"), [({}, "critical"), ({"notify_type": "warning"}, "warning")])
def test_a_saved_pagerduty_block_sends_a_failure_as_one(settings, severity, send):
    saved = blocks.PagerDutyWebHook(integration_key="routing", api_key="key", **settings).model_dump()
    (sent,) = send(lambda: blocks.PagerDutyWebHook(**saved), FAILED)
    assert sent["payload"]["severity"] == severity


@pytest.mark.parametrize(
    "url",
    [
        "workflows://{here}/workflow/signature",
        "gchat://space/key/token",
        f"wxteams://{'t' * 80}",
        "rocket://hook/token@{here}/#ops",
    ],
)
def test_a_chat_that_reads_markdown_gets_the_link_whole(url, send, receiver, monkeypatch):
    on_its_way = requests.Session.request
    here = f"http://{receiver.address}/api"
    monkeypatch.setattr(
        requests.Session, "request", lambda self, method, url, **rest: on_its_way(self, method, here, **rest)
    )
    link = "https://audits.example.com/a-b/2026-03-02_20260302T060000123456Z_0a1b2c3d/report.html"
    send(url, replace(WARNING, report=link))
    ((_, body),) = receiver.taken
    assert link in body and "\\\\" not in body


def test_the_users_own_key_and_action_are_kept(send, receiver):
    send("pagerduty://routing@key?dedup=mine", FAILED, CLEAR)
    sent = send("pagerduty://routing@key?dedup=mine&action=trigger", CLEAR)
    assert [each["event_action"] for each in sent] == ["trigger", "resolve", "trigger"]
    assert {each["dedup_key"] for each in sent} == {"mine"}
    send("opsgenie://key?alias=mine&:success=acknowledge", CLEAR)
    assert receiver.at("/api/mine/acknowledge?identifierType=alias")


@pytest.mark.parametrize("url", ["pagerduty://routing@key?action=resolve", "opsgenie://key?action=note"])
def test_an_alert_that_would_open_nothing_is_no_delivery(url, send):
    with pytest.raises(RunError, match="opens no incident"):
        send(url, FAILED)


def test_a_custom_webhook_gets_what_a_chat_takes(send, receiver):
    settings = {"name": "ops", "url": f"http://{receiver.address}/", "json_data": {"text": "{{subject}} {{body}}"}}
    (sent,) = send(lambda: blocks.CustomWebhookNotificationBlock(**settings), FAILED)
    assert len(sent["text"]) <= 2000 and sent["text"].endswith(REPORT)


def test_a_block_that_bars_private_addresses_still_does(send, receiver):
    with pytest.raises(ValueError, match="private"):
        send(lambda: blocks.SlackWebhook(url=f"http://{receiver.address}/", allow_private_urls=False), FAILED)
