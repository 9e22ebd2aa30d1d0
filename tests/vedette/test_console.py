"""The triage page, in Chromium."""

import csv
import json
import signal
import urllib.error
import urllib.request
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support import DEMO, HOSTILE, sticks_out

import vedette
from lab import histories
from lab.browser import link_of
from lab.cluster import DIRECT, wait_for
from vedette_contracts.labels import Outcome
from vedette_contracts.topics import LABELS
from vedette_store.history import History

expect.set_options(timeout=30_000)


def serve(cluster, *arguments):
    return cluster.vedette(*arguments, "--history", cluster.folder / "history", "--console-address", 0)


def verdicts(cluster):
    return dict(History(cluster.folder / "history").database.execute("select incident, verdict from verdicts"))


def choose(page, **filters):
    for name, value in filters.items():
        field = page.locator(f"#filters [name={name}]")
        field.select_option(value) if name in ("class", "severity", "state") else field.fill(value)
        field.blur()


@pytest.fixture(scope="module")
def incidents():
    return list(histories.varied(250))


@pytest.fixture
def link(local, incidents):
    histories.fill(local.folder / "history", incidents)
    return link_of(serve(local, "console", "--offline"))


def test_filters_and_pages(page, link, incidents):
    page.goto(link)
    expect(page.locator("#total")).to_contain_text("100 of 250 incidents")
    assert "token" not in page.url
    for _ in range(2):
        page.click("#older")
    expect(page.locator("#rows tr")).to_have_count(50)
    one = next(one for one in incidents[100:] if one.source)
    since, until = (time.replace(second=0, microsecond=0) for time in (incidents[60].start, incidents[20].start))
    for filters, wanted in [
        ({"class": "Bot"}, lambda other: other.attack == "Bot"),
        ({"severity": "critical"}, lambda other: other.attack == "DDoS"),
        ({"sensor": "pi-1"}, lambda other: other.sensor == "pi-1"),
        ({"address": one.source}, lambda other: other.source == one.source),
        ({"address": "10.64.0.0/19"}, lambda other: int(other.main_sources[0].split(".")[2]) < 32),
        (
            {"since": f"{since:%Y-%m-%dT%H:%M}", "until": f"{until:%Y-%m-%dT%H:%M}"},
            lambda other: other.end >= since and other.start <= until,
        ),
    ]:
        choose(page, **filters)
        expected = {other.id for other in incidents if wanted(other)}
        expect(page.locator("#rows tr")).to_have_count(len(expected))
        assert set(page.locator("#rows tr").evaluate_all("rows => rows.map(row => row.dataset.id)")) == expected
        choose(page, **dict.fromkeys(filters, ""))
        expect(page.locator("#rows tr")).to_have_count(100)
    choose(page, address="10.0.0")
    expect(page.locator("#trouble")).to_contain_text("Address: '10.0.0' does not appear to be")


def test_verdicts_and_rules_by_key_and_by_click_for_one_or_many(page, link, local, incidents):
    page.goto(link)
    newest = sorted(incidents, key=lambda one: (one.start, one.id), reverse=True)
    rows = page.locator("#rows tr")
    expect(page.locator("#view")).to_contain_text(newest[0].id)
    for key in "bjcj3":
        page.keyboard.press(key)
    expect(page.locator("#rows .state")).to_have_text(["Benign", newest[1].attack, "DDoS"])
    page.keyboard.press("u")
    expect(page.locator("#rows .state")).to_have_count(2)
    rows.nth(4).get_by_role("checkbox").click()
    rows.nth(7).get_by_role("checkbox").click(modifiers=["Shift"])
    page.get_by_role("button", name="Benign").click()
    expect(page.locator("#toast")).to_contain_text("Labelled 4 incidents Benign.")
    assert verdicts(local) == {one.id: "Benign" for one in [newest[0], *newest[4:8]]} | {newest[1].id: newest[1].attack}

    page.keyboard.press("a")
    expect(rows.nth(2)).to_contain_text("allowed")
    page.get_by_role("button", name="Undo").click()
    expect(rows.nth(2)).not_to_contain_text("allowed")

    history = History(local.folder / "history")
    history.add_retraining(1, "refused", None, Outcome("it would lose a scan", steps=["candidate 0a1b is refused"]))
    page.get_by_role("button", name="Labels").click()
    for text in ("5 Benign", "it would lose a scan", "candidate 0a1b is refused", newest[0].bundle):
        expect(page.locator("#status")).to_contain_text(text)


def rules(cluster):
    return History(cluster.folder / "history").allowances()


def test_typing_into_filters_and_browsing_the_classes_write_nothing(page, link, local):
    page.goto(link)
    expect(page.locator("#rows tr")).to_have_count(100)
    for name, word, shown in (
        ("class", "web attack", "Web Attack"),
        ("class", "all", "100 of"),
        ("severity", "critical", "DDoS"),
    ):
        page.focus(f"#filters [name={name}]")
        page.keyboard.type(word, delay=60)
        expect(page.locator("#list")).to_contain_text(shown)
        page.keyboard.press("Escape")
        page.wait_for_timeout(1100)  # until the browser takes the next letter for a new word
    page.focus("#other")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#give")).to_be_enabled()
    assert (verdicts(local), rules(local)) == ({}, [])
    page.click("#give")
    expect(page.locator("#rows .state")).to_have_text(["Port Scan"])


def test_a_double_click_judges_the_ticked_alone_and_undo_brings_back_each_verdict(page, link, local):
    page.goto(link)
    rows = page.locator("#rows tr")
    rows.nth(2).click()
    page.keyboard.press("1")
    expect(page.locator("#rows .state")).to_have_text(["Port Scan"])
    before = verdicts(local)
    rows.nth(0).click()
    for place in (1, 2, 3):
        rows.nth(place).get_by_role("checkbox").click()
    page.get_by_role("button", name="Benign").dblclick(delay=200)
    expect(page.locator("#rows .state")).to_have_text(["Benign"] * 3)
    assert len(verdicts(local)) == 3
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#rows .state")).to_have_text(["Port Scan"])
    assert verdicts(local) == before


def test_a_wide_rule_is_shown_before_it_holds(page, link, local):
    page.goto(link)
    page.locator("#rows tr", has_text="DDoS").first.click()
    page.locator("#actions").get_by_role("button", name="Allow").dblclick()
    expect(page.locator("#toast")).to_contain_text("This would allow DDoS from anywhere")
    assert rules(local) == []
    page.locator("#toast").get_by_role("button", name="Allow").dblclick(delay=200)
    expect(page.locator("#toast")).to_contain_text("Allowed DDoS from anywhere")
    assert len(rules(local)) == 1


def test_on_a_phone_a_verdict_is_for_the_incident_on_screen(page, link, local):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(link)
    rows = page.locator("#rows tr")
    rows.nth(1).get_by_role("checkbox").click()
    shown = rows.nth(3).get_attribute("data-id")
    rows.nth(3).click()
    page.get_by_role("button", name="Benign").click()
    expect(page.locator("#toast")).to_contain_text("Labelled 1 incident")
    assert verdicts(local) == {shown: "Benign"}
    page.click("#back")
    expect(page.locator("#subject")).to_have_text("1 selected:")


def test_names_stay_text_in_the_page_and_in_csv(page, local):
    formula = '=HYPERLINK("x");@A1'
    found = [vedette.detect(DEMO, sensor=name)[place] for place, name in enumerate((HOSTILE, formula))]
    histories.fill(local.folder / "history", [replace(one, file=one.sensor, site=one.sensor) for one in found])
    History(local.folder / "history").heard(HOSTILE, HOSTILE, 0)
    page.goto(link_of(serve(local, "console", "--offline")))
    page.locator("#rows tr", has_text=HOSTILE).click()
    expect(page.locator("#view")).to_contain_text(f"{HOSTILE} at site {HOSTILE}")
    with page.expect_download() as download:
        page.click("#export")
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [{row[name] for name in ("sensors", "file", "site")} for row in rows] == [{f"'{formula}"}, {HOSTILE}]
    page.keyboard.press("a")
    for tab in ("Allow rules", "Sensors"):
        page.get_by_role("button", name=tab).click()
        expect(page.locator("#status")).to_contain_text(HOSTILE)
        assert page.locator("img").count() == 0
    expect(page.locator("#status")).to_contain_text("silent")


def test_it_fits_a_phone(page, link):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(link)
    page.locator("#rows tr").nth(3).click()
    expect(page.locator("#view .chart")).to_be_visible()
    assert not sticks_out(page)
    page.click("#back")
    expect(page.locator("#list")).to_be_visible()
    assert not sticks_out(page)


def test_nothing_is_shown_or_taken_without_the_token_or_from_another_site(page, link, local, incidents, receiver):
    base, token = link.split("#token=")
    verdict = json.dumps({"incidents": [incidents[0].id], "verdict": "Benign"})

    def status(path, body=None, **headers):
        try:
            return DIRECT.open(urllib.request.Request(f"{base}api/{path}", body and body.encode(), headers)).status
        except urllib.error.HTTPError as refusal:
            return refusal.code

    assert base.startswith("http://127.0.0.1:")
    assert (local.folder / "history.token").stat().st_mode & 0o077 == 0
    reads = ["state", "incidents", "incidents.csv", f"incidents/{incidents[0].id}", "sensors", "learning", "rules"]
    right = {"Authorization": f"Bearer {token}"}
    assert {(status(path), status(path, Authorization="Bearer %ff"), status(path, **right)) for path in reads} == {
        (401, 401, 200)
    }
    assert [status(path, verdict) for path in ("verdicts", "rules", "rules/remove")] == [401] * 3
    assert status("verdicts", verdict, **right, **{"Sec-Fetch-Site": "cross-site"}) == 403
    assert status("verdicts", verdict + " " * 70_000, **right) == 413
    wrong = "{", "[]", verdict.replace("Benign", "Fine"), verdict.replace(incidents[0].id, "0" * 16)
    assert {status("verdicts", body, **right) for body in wrong} == {400}

    page.goto(base)
    page.fill("#login input", token)
    page.keyboard.press("Enter")
    expect(page.locator("#rows tr")).to_have_count(100)
    page.goto(receiver.url)  # another origin, in a browser that is logged in
    send = "([url, body]) => fetch(url, {method: 'POST', body, mode: 'no-cors', credentials: 'include'}).then(() => 1)"
    assert page.evaluate(send, [f"{base}api/verdicts", verdict])
    assert verdicts(local) == {}


def test_detect_keeps_the_history_and_obeys_a_new_rule_at_once(page, local, tap):
    detector = serve(local, "detect", "--interface", tap.interface, "--console", "--sensor", "here")
    page.goto(link_of(detector.says("capturing on")))
    expect(page.locator("#empty")).to_be_visible()
    tap.scan(source=1)
    expect(page.locator("#view .rows")).to_contain_text("10.20.0.2")
    expect(page.locator("#alive")).to_have_text("1/1")
    page.keyboard.press("a")
    expect(page.locator("#toast")).to_contain_text("Allowed Port Scan from 10.20.0.2 to 10.30.0.1.")
    tap.scan(source=1)
    tap.scan(source=2)
    expect(page.locator("#rows tr")).to_have_count(2)
    assert detector.stop(signal.SIGINT) == 0
    assert "1 incident. " in detector.output
    assert History(local.folder / "history").one("select count(*) from listing where closed") == 2


def test_detect_on_a_file_serves_its_incidents(page, local):
    detector = serve(local, "detect", DEMO, "--console")
    page.goto(link_of(detector.says("until Ctrl-C")))
    expect(page.locator("#rows tr")).to_have_count(4)
    expect(page.locator("#view")).to_contain_text("Sample flows")
    assert detector.stop(signal.SIGINT) == 0


def test_with_a_broker_verdicts_reach_the_topic_and_rules_reach_the_workers(page, cluster, tmp_path):
    def replay(sensor):
        assert cluster.vedette("sensor", "--replay", DEMO, "--site", "triage", "--sensor", sensor).wait() == 0
        cluster.settle()

    (worker,) = cluster.workers(1)
    console = cluster.vedette("console", "--history", tmp_path / "history", "--console-address", 0)
    page.goto(link_of(console).replace("#", "?sensor=triage-1&class=Brute+Force#"))
    replay("triage-1")
    expect(page.locator("#view")).to_contain_text("Sample flows")
    incident = page.locator("#rows tr").get_attribute("data-id")
    page.keyboard.press("c")
    expect(page.locator("#toast")).to_contain_text("Confirmed 1 incident.")
    assert [json.loads(one.value)["verdict"] for one in cluster.records(LABELS) if one.key.decode() == incident] == [
        "Brute Force"
    ]
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("Withdrew")
    page.keyboard.press("a")
    wait_for(lambda: worker.metric("vedette_worker_allow_rules") == 1, "the rule", 10)
    worker.stop()

    (worker,) = cluster.workers(1)  # one that starts later knows it too
    replay("triage-1")
    assert worker.metric("vedette_worker_allowed_incidents_total", **{"class": "Brute Force"}) == 1
    page.get_by_role("button", name="Sensors").click()
    expect(page.locator("#status tr", has_text="triage-1")).to_contain_text("alive")
    page.get_by_role("button", name="Allow rules").click()
    page.get_by_role("button", name="Remove").click()
    wait_for(lambda: worker.metric("vedette_worker_allow_rules") == 0, "the end of the rule", 10)
