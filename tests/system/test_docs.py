import re
import shlex

from support import DEMO, ROOT
from typer.main import get_command

import vedette
from vedette.cli import app
from vedette.reference import generated
from vedette_contracts.settings import Settings, load
from vedette_processor.tuning import tuning_of


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def test_what_is_generated_is_current():
    assert {name: (ROOT / "docs" / name).read_text() for name in generated()} == generated()


def test_every_setting_is_documented():
    page = (ROOT / "docs/commands.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []


def test_the_python_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(block("docs/commands.md", "python"))
    assert "high Brute Force 10.20.0.66 10.30.0.5" in capsys.readouterr().out


def test_the_example_policy_does_what_it_says(tmp_path):
    (tmp_path / "policy").write_text(re.sub("expires.*", "", block("docs/policy.md", "toml")))
    found = vedette.detect(DEMO, policy=tmp_path / "policy")
    assert [(one.attack, one.whom) for one in found][1] == ("Brute Force", "git server (10.30.0.5)")


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / file if file else page).read_text(errors="replace")
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ], (page, anchor)


def test_every_command_in_the_docs_has_its_options_and_files():
    pages = "".join(page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    lines = "".join(re.findall("```sh\n(.*?)```", pages, re.DOTALL))
    commands = re.findall(r"\bvedette ([a-z][^>#\n]*)", lines.replace("/etc/vedette ", "/etc "))
    assert len(commands) > 15
    for words in map(shlex.split, commands):
        command = get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("vedette", words)
    assert [path for path in re.findall(r"\b(?:examples|infra)/\S+", lines) if not (ROOT / path).exists()] == []
    assert set(re.findall(r"make (\w+)", lines)) <= set(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.M))


def test_the_example_limits_are_accepted(tmp_path):
    (tmp_path / "settings").write_text(block("docs/detectors.md", "toml"))
    assert tuning_of(load(tmp_path / "settings")).detectors["Bot"].patience == 14_400
