import pytest
from support import CLIENT, DEMO, SERVER
from support import vedette as command
from verdicts import DEFAULT_POLICY, STREAM, incidents, pipeline, run, scan, suspects, verdict

import vedette
from vedette_contracts import policy
from vedette_contracts.classes import BOT, DOS, PORT_SCAN
from vedette_contracts.errors import VedetteError
from vedette_runtime.policies import Policies


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "policy.toml").write_text(text)
        return tmp_path / "policy.toml"

    return write


@pytest.mark.parametrize(
    ("rule", "allowed"),
    [
        (f'source = "{CLIENT}"', True),
        (f'source = "{SERVER}"', False),
        (f'address = "{SERVER}"', True),
        ('destination = ["192.0.2.0/24", "10.0.0.0/30"]', True),
        ('destination = "10.0.0.2-10.0.0.9"', True),
        ('destination = "fd00::/8"', False),
        ('port = [22, "79-81"]', True),
        (f'source = "{CLIENT}"\nport = 443', False),
        ('class = "bot"', True),
        ('class = ["DoS", "port scan"]', False),
        ("port = 80\nexpires = 2999-01-01", True),
        ("port = 80\nexpires = 2026-01-01T12:00:00Z", False),
        ('port = 80\nexpires = "2026-01-01"', False),
    ],
)
@pytest.mark.field_report(18)
def test_allow_rules(rule, allowed, written):
    assert (incidents(run(BOT), policy=Policies(written(f"[[allow]]\n{rule}")).of("test")) == []) == allowed


def test_a_rule_for_one_victim_does_not_hide_a_scan_of_another(written):
    rules = policy.read(written(f'[[allow]]\ndestination = "{SERVER}"'))
    elsewhere = [verdict(60 + port, PORT_SCAN, destination="10.0.0.9", port=port) for port in range(1, 6)]
    assert incidents(scan(count=500), policy=rules) == []
    assert len(incidents(scan(count=500), elsewhere, policy=rules)) == 1


def test_stray_votes_for_another_class_do_not_get_past_a_rule_and_another_attack_does(written):
    rules = policy.read(written('[[allow]]\nclass = "Port Scan"'))
    assert incidents(scan(count=100), run(DOS, 5, pair_long_ports=50), policy=rules) == []
    (flood,) = incidents(scan(count=100), run(DOS, 5, pair_long_ports=1), policy=rules)
    assert flood.attack == DOS


def test_a_new_rule_withdraws_an_open_incident_and_its_end_brings_it_back(written):
    site, rules = pipeline(), policy.read(written("[[allow]]\nport = 80"))
    alerts = []
    for start, site.policy in [(0, DEFAULT_POLICY), (2, rules), (30, rules), (60, DEFAULT_POLICY)]:
        alerts += site.step(suspects(run(DOS, start)), STREAM)
    assert [(alert.sequence, alert.allowed, alert.closed) for alert in alerts] == [
        (1, False, False),
        (2, True, True),
        (6, False, False),
    ]
    assert site.merger.counts == {("raised", DOS): 1, ("allowed", DOS): 1}


@pytest.mark.parametrize(("sensitivity", "found"), [("low", [0, 0, 1]), ("normal", [0, 1, 1]), ("High", [1, 1, 1])])
def test_sensitivity(sensitivity, found, written):
    chosen = policy.read(written(f'sensitivity = "{sensitivity}"'))
    runs = run(DOS, count=3, confidence=0.7), run(DOS, count=5), run(DOS, count=20)
    assert [len(incidents(rows, policy=chosen)) for rows in runs] == found


def test_home_networks_and_names_reach_the_alert(written):
    path = written('home = "10.30.0.0/16"\n[names]\n"10.30.0.0/16" = "servers"\n"10.30.0.5" = "git"')
    scan = vedette.detect(DEMO, policy=path)[1]
    assert (scan.whom, scan.ecs()["network"]["direction"], scan.mitre.tactic) == (
        "git (10.30.0.5)",
        "inbound",
        "Reconnaissance",
    )


def test_detect_counts_what_was_allowed(written):
    shown = command("detect", DEMO, "--policy", written('[[allow]]\nsource = "10.20.0.66"')).stdout
    assert "2 incidents." in shown
    assert "2 incidents allowed by the policy" in shown


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[allow]]\nname = "scanner"\nsource = "10.0.0.300"', "allow rule 'scanner', source: '10.0.0.300'"),
        ("[[allow]]\nport = 1\n[[allow]]\nport = 70000", "allow rule 2, port: 70000 is not a port"),
        ('[[allow]]\nclass = "Spam"', "allow rule 1, class: 'Spam' is not a class"),
        ('[[allow]]\nname = "empty"', "allow rule 'empty': it would allow everything"),
        ("[[allow]]\nsource = []\nport = 1", "allow rule 1, source"),
        ('[[allow]]\nsorce = "10.0.0.1"', "allow rule 1, sorce: there is no such setting"),
        ('[[allow]]\nport = 1\nexpires = "01/02/2027"', "allow rule 1, expires"),
        ('home = ["10.0.0.1/8"]', "home: 10.0.0.1/8 has host bits set"),
        ('[names]\nprinter = "10.0.0.1"', "names, printer"),
        ("home = [", "is not valid TOML"),
    ],
)
@pytest.mark.field_report(18)
def test_a_bad_entry_is_refused_by_name(text, cause, written):
    with pytest.raises(VedetteError, match=cause):
        Policies(written(text))


def test_it_reloads_and_keeps_the_old_policy_when_the_new_is_bad_or_gone(written, caplog):
    policies = Policies(path := written('sensitivity = "low"'))
    written('sensitivity = "high"')
    assert (policies.refresh(), policies.of("any").sensitivity) == (0, "high")
    written('sensitivity = "extreme"')
    assert (policies.refresh(), policies.refresh(), policies.of("any").sensitivity) == (1, 0, "high")
    path.unlink()
    assert (policies.refresh(), policies.of("any").sensitivity) == (1, "high")
    assert "the old policy stays" in caplog.text


def test_a_folder_holds_a_policy_for_each_site(tmp_path):
    (tmp_path / "north.toml").write_text('sensitivity = "low"')
    assert [Policies(tmp_path).of(site).sensitivity for site in ("north", "south")] == ["low", "normal"]
