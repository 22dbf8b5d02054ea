import asyncio

from troth.report import Report
from troth.server.saving import Saver
from troth.server.store import Entry, Store


def test_a_report_that_cannot_be_stored_or_is_given_up_harms_no_other(tmp_path):
    async def saved(store):
        saver = Saver(store, busy=lambda: True)
        reports = [Report(verdict="scored", answer=text) for text in ("a", "b", "c", "d")]
        reports[1].extra["odd"] = object()
        tasks = [asyncio.create_task(saver.save(Entry(report))) for report in reports]
        await asyncio.sleep(0)
        tasks[2].cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    with Store(tmp_path) as store:
        first, broken, left, last = asyncio.run(saved(store))
        assert [store.get(id).report.answer for id in (first, last)] == ["a", "d"]
        assert isinstance(broken, ValueError) and isinstance(left, asyncio.CancelledError)
        assert store.queue.sizes()["doubtful"] == 2
