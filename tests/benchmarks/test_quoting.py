import gzip
import json
import random

import quoting


def save(folder, name, split, rows):
    (folder / name).mkdir(exist_ok=True)
    lines = "\n".join(map(json.dumps, rows))
    (folder / name / f"{split}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))


def test_every_part_runs(tmp_path, capsys):
    rng = random.Random(0)
    for split in ("train", "dev"):
        texts = ("".join(rng.choices("abcdef ", k=2000)) for _ in range(3))
        save(tmp_path, "wikipedia", split, [{"text": text} for text in texts])
    sources = ["The pool opens at nine.", "The gym has a sauna."]
    answers = {"The gym has a sauna [2].": False, 'She said "the spa is free for all".': True}
    rows = [
        {"answer": answer, "sources": sources, "question": None, "hallucinated": wrong}
        for answer, wrong in answers.items()
    ]
    save(tmp_path, "ragtruth", "dev", rows)
    quoting.main(
        ["--data", str(tmp_path), "--corpora=3", "--times=2", "--repeats=1", "--answers=3"]
    )
    out = capsys.readouterr().out
    for expected in (
        "| 3 | 3 |",
        "5000 of 5000",
        "| quotation invented | 1 | 0 |",
        "| misattributed | 1 |",
    ):
        assert expected in out
