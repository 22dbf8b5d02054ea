import asyncio

from troth.server import turns


def order(work):
    async def main():
        shared, seen = turns.Turns(), []

        async def one(name, seconds):
            async with shared.taken():
                seen.append(name)
                await asyncio.sleep(seconds)
                seen.append(name.upper())

        tasks = [asyncio.create_task(one(*job)) for job in work]
        await asyncio.wait_for(tasks[-1], 60)
        return "".join(seen)

    return asyncio.run(main())


def test_short_work_goes_one_at_a_time(monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_TURN", 600)
    assert order([("a", 0.01), ("b", 0), ("c", 0)]) == "aAbBcC"


def test_long_work_holds_nobody_up():
    assert order([("a", 600), ("b", 0)]) == "abB"
