import json
from pathlib import Path

import pytest

CHECK = ("check", "--answer", "It opened in 1898.", "--source", "tower.txt")


@pytest.fixture
def configure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tower.txt").write_text("The tower opened in 1889.")
    return lambda text, **options: Path("troth.toml").write_text(text, **options)


def checker_of(ran):
    assert ran.status == 0, ran.err
    return json.loads(ran.out)["provenance"]["measure"][0]["checker"]


def test_the_file_gives_shared_and_own_defaults(cli, configure):
    configure('checker = "fast"\n[check]\njson = true\nsource = ["tower.txt"]')
    assert checker_of(cli(*CHECK[:3])) == "fast"


def test_a_file_saved_on_windows_with_other_spellings_reads_the_same(cli, configure):
    configure('Checker = "fast"\n[Check]\nFail_Under = 0.5', encoding="utf-8-sig", newline="\r\n")
    assert cli(*CHECK).status == 1


def test_a_flag_outranks_a_variable_which_outranks_the_file(cli, configure, monkeypatch):
    configure('checker = "fast"\n[check]\nfail-under = 0.5')
    assert cli(*CHECK).status == 1
    monkeypatch.setenv("TROTH_CHECK_FAIL_UNDER", "0")
    assert cli(*CHECK).status == 0
    assert cli(*CHECK, "--fail-under", 0.5).status == 1


def test_a_shared_variable_outranks_the_files_section(cli, configure, monkeypatch):
    configure('[check]\nchecker = "nowhere"')
    monkeypatch.setenv("TROTH_CHECKER", "fast")
    assert checker_of(cli(*CHECK, "--json")) == "fast"


def test_a_shared_model_is_left_out_where_it_would_not_be_used(cli, configure):
    configure('checker = "fast"\nmodel = "big"\nbase-url = "nonsense"\ntimeout = 5')
    assert checker_of(cli(*CHECK, "--json")) == "fast"
    ran = cli(*CHECK, "--checker", "llm")
    assert ran.status == 2 and "address must look like" in ran.err


def test_another_file_can_be_named(cli, configure, monkeypatch):
    Path("ci.toml").write_text('checker = "fast"')
    monkeypatch.setenv("TROTH_CONFIG", "ci.toml")
    assert checker_of(cli(*CHECK, "--json")) == "fast"
    monkeypatch.setenv("TROTH_CONFIG", "gone.toml")
    assert "gone.toml" in cli(*CHECK).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modle = "big"', "Did you mean 'model'"),
        ("max-flagged = 0.1", "belongs under [gate]"),
        ("[check]\nport = 1", "no setting 'check.port'"),
        ("[train.checker]\nepoch = 1", "Did you mean 'epochs'"),
        ('checker = ["fast"]', "one value"),
        ("checker = fast", "must be TOML"),
        ('[check]\nfail-under = "most"', "--fail-under"),
    ],
)
def test_a_mistake_is_named_and_help_still_works(cli, configure, text, message):
    configure(text)
    ran = cli(*CHECK)
    assert ran.status == 2 and message in ran.err
    assert cli("check", "--help").status == 0
