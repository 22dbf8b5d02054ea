import pytest

import troth


@pytest.mark.parametrize(("rows", "warned"), [(6, True), (60, False)])
def test_intervals_from_a_few_rows_come_with_a_caution(rows, warned):
    reports = [troth.Report(id=str(at), verdict="scored", trust=at / rows) for at in range(rows)]
    study = troth.calibrate(reports, [at >= rows / 2 for at in range(rows)]).study
    assert any("too narrow" in note for note in study.notes) == warned
