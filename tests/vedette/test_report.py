"""The report, in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect
from support import DEMO, HOSTILE, RECORDINGS, sticks_out
from support import vedette as run

import vedette
from vedette.web import report


def opened(page, tmp_path, *arguments, status=0):
    assert run("detect", *arguments, "--report", tmp_path / "out.html").returncode == status
    page.goto((tmp_path / "out.html").as_uri())
    return page


def test_it_gives_the_verdict_first_and_each_incident_whole_and_loads_nothing(page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    opened(page, tmp_path, DEMO)
    assert page.inner_text("body").startswith("4 incidents.")
    assert requests == [page.url]
    expect(page.locator(".lanes a")).to_have_count(4)
    captions = ["Seconds between check-ins", "Ports tried", "Requests per second", "Packets sent"]
    for number, (incident, caption) in enumerate(zip(vedette.detect(DEMO), captions, strict=True), 1):
        view = page.locator(f"#incident-{number}")
        facts = incident.who, incident.whom, f"{incident.start:%H:%M:%S}", incident.reason, incident.filter
        for text in (*facts, incident.mitre.technique_id, caption, "Random forest"):
            expect(view).to_contain_text(text)
        assert view.locator(".chart .mark").count() >= 5
        assert view.locator(".rows tbody tr", has_text=incident.destination).count() >= 4
    page.set_viewport_size({"width": 360, "height": 700})
    assert not sticks_out(page)


def test_names_of_files_and_sensors_stay_text(page, tmp_path):
    capture = shutil.copy(DEMO, tmp_path / os.fsdecode(HOSTILE.encode() + b"\xff"))
    opened(page, tmp_path, capture, "--separately", "--sensor", HOSTILE)
    assert page.locator("img, script").count() == 0
    assert page.inner_text("#incident-1").count(HOSTILE) == 2


def test_a_clean_capture_and_a_cut_one_each_say_so(page, tmp_path):
    opened(page, tmp_path, RECORDINGS / "benign/browsing-0.pcap.gz")
    expect(page.locator("header")).to_contain_text("No incidents.")
    assert page.locator(".traffic .mark").count() > 5
    (tmp_path / "cut").write_bytes(DEMO.read_bytes()[:100_000])
    expect(opened(page, tmp_path, tmp_path / "cut", status=3).locator(".problem")).to_contain_text("is cut short")


@pytest.mark.parametrize(("name", "cause"), [("first.pcap", "ends in .html"), ("absent/out.html", "folder is missing")])
def test_a_wrong_name_is_refused_before_any_work(name, cause, tmp_path):
    done = run("detect", DEMO, "--report", tmp_path / name)
    assert (done.returncode, done.stdout, cause in done.stderr) == (1, "", True)


def test_past_the_limit_the_gravest_are_shown_in_full(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_IN_FULL", 1)
    report.write_report(tmp_path / "out.html", vedette.detect(DEMO), ["demo"], "bundle")
    text = (tmp_path / "out.html").read_text()
    assert (text.count("<article"), text.count('<article class="incident critical"')) == (1, 1)
