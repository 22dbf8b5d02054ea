import pytest

from tests.views import examples
from troth.io.reports import write_reports


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_limits_set_the_exit_status(cli, tmp_path, suffix):
    path = tmp_path / f"reports.{suffix}"
    write_reports(path, [examples.supported(), examples.contradicted(), examples.unchecked()])
    passed, failed = (cli("gate", path, "--max-flagged", limit) for limit in (0.4, 0.3))
    assert (passed.status, failed.status) == (0, 1)
    assert "FAIL  flagged: 1 of 3 (33.3%), limit 30%" in failed.out
    assert "note  unchecked: 1 of 3" in passed.out


def test_a_regression_names_its_rows(cli, tmp_path):
    for verdict in ("supported", "unsupported"):
        reports = [examples.report(verdict, id=f"q{n}\x1b") for n in range(6)]
        write_reports(tmp_path / f"{verdict}.jsonl", reports)
    ran = cli("gate", tmp_path / "unsupported.jsonl", "--baseline", tmp_path / "supported.jsonl")
    assert ran.status == 1
    assert "q0␛, q1␛" in ran.out


def test_no_rows_fails(cli, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    assert cli("gate", tmp_path / "empty.jsonl", "--max-flagged", 1).status == 1


@pytest.mark.parametrize("limit", ["5", "nan", "-1"])
def test_a_limit_that_is_not_a_share_is_refused(cli, tmp_path, limit):
    write_reports(tmp_path / "a.jsonl", [examples.supported()])
    ran = cli("gate", tmp_path / "a.jsonl", "--max-flagged", limit)
    assert (ran.status, "from 0 to 1" in ran.err) == (2, True)
