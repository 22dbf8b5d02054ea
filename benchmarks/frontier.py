"""Accuracy against speed on RAGTruth: Troth's checkers, two plain baselines and published peers.

    python benchmarks/frontier.py --data DIR --readings DIR --plot docs/images/frontier.png

Accuracy is on all of `dev`; a baseline's threshold is the best for task F1 on `train`. Speed is on
one `dev` answer for each source, with nothing cached. LettuceDetect-base is timed as one fp32 pass
of its encoder, ModernBERT-base.
"""

import argparse
import asyncio
import os
import time
from pathlib import Path

import numpy as np
from common import auroc, bootstrap, print_table, read_set
from grounding import KeptEncoder, check_all, columns, source_of, task_f1
from speed import timing_rows

import troth
from troth.io.sources import as_sources
from troth.measure.grounding.analysis import analyse
from troth.measure.grounding.checker import LocalChecker
from troth.measure.grounding.passages import passages_of
from troth.models.encoders import SMALL
from troth.models.entailment import load_entailment
from troth.protocols import Row
from troth.text.claims import split_claims
from troth.text.words import FUNCTION_KEYS, word_keys

BASELINE = "answerdotai/ModernBERT-base"
# Published task F1, on RAGTruth's whole test split.
PUBLISHED = {"LettuceDetect-base": 0.68, "GPT-4 as judge": 0.57}


def overlap_risk(given):
    """The share of the answer's content words that the sources and the question lack."""
    known = set(word_keys(" ".join([given["question"] or "", *given["sources"]])))
    words = [key for key in word_keys(given["answer"]) if key not in FUNCTION_KEYS]
    return sum(key not in known for key in words) / max(len(words), 1)


def entailment_risk(given, encoder):
    """The entailment model's own doubt of the worst claim, given Troth's evidence for it."""
    row = Row(given["answer"], as_sources(given["sources"]), given["question"])
    pieces = [piece for piece in split_claims(row.answer, row.question) if piece.kind == "claim"]
    analyses = analyse(pieces, row, passages_of(row.sources))
    logits = (one.logits for one in encoder.read([a.pair for a in analyses if not a.verbatim]))
    return max((np.logaddexp(no, neither) - yes for no, yes, neither in logits), default=-99.0)


def labels(rows):
    return np.array([row["hallucinated"] for row in rows]), np.array([row["task"] for row in rows])


def of_baseline(risk_of, train, dev):
    (wrong, task), risks = labels(train), np.array(list(map(risk_of, train)))
    cuts = np.quantile(risks, np.linspace(0.2, 0.95, 76))
    cut = max(cuts, key=lambda cut: task_f1(wrong, risks >= cut, task))
    risks = np.array(list(map(risk_of, dev)))
    return risks, risks >= cut


def of_checker(name, dev, readings):
    encoder = LocalChecker(name).encoder
    checker = LocalChecker(name, encoder and KeptEncoder(encoder, readings))
    return columns(dev, asyncio.run(check_all(dev, [checker])))[1:3]


def baseline_rate(rows, threads):
    import torch
    from transformers import AutoModel, AutoTokenizer

    torch.set_num_threads(threads)
    tokenizer = AutoTokenizer.from_pretrained(BASELINE)
    model = AutoModel.from_pretrained(BASELINE, dtype=torch.float32).eval()

    def run(row):
        context = "\n".join([row["question"] or "", *row["sources"]])
        with torch.inference_mode():
            model(**tokenizer(context, row["answer"], return_tensors="pt"))

    run(rows[0])
    started = time.perf_counter()
    for row in rows:
        run(row)
    return len(rows) / (time.perf_counter() - started)


def checker_rate(name, rows, warm_up):
    async def run(rows):
        await asyncio.gather(
            *(troth.acheck(r["answer"], r["sources"], r["question"], checker=name) for r in rows)
        )

    asyncio.run(run(warm_up))
    started = time.perf_counter()
    asyncio.run(run(rows))
    return len(rows) / (time.perf_counter() - started)


def rate_of(risk_of, rows):
    async def run():
        await asyncio.gather(*(asyncio.to_thread(risk_of, row) for row in rows))

    started = time.perf_counter()
    asyncio.run(run())
    return len(rows) / (time.perf_counter() - started)


def draw(path, measured, peer_rate):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, _, f1, rate in measured:
        colour = "#2455c8" if name in ("full", "small", "fast") else "#666666"
        spread = [[f1.value - f1.low], [f1.high - f1.value]]
        axes.errorbar(rate, f1.value, spread, fmt="o", color=colour, elinewidth=0.8)
        place = {"xytext": (-6, 4), "ha": "right"} if name == "full" else {"xytext": (6, 4)}
        axes.annotate(name, (rate, f1.value), textcoords="offset points", color=colour, **place)
    (peer, peer_f1), (judge, judge_f1) = PUBLISHED.items()
    axes.plot(peer_rate, peer_f1, "D", color="#b3541e", markerfacecolor="none")
    text = {"textcoords": "offset points", "color": "#b3541e"}
    axes.annotate(f"{peer}\n(published)", (peer_rate, peer_f1), (0, 9), ha="center", **text)
    axes.axhline(judge_f1, color="#b3541e", linestyle=":", linewidth=1)
    axes.annotate(f"{judge} (published)", (peer_rate / 3, judge_f1), (0, -12), **text)
    axes.set(xscale="log", xlim=(peer_rate / 3.3, 6 * max(rate for *_, rate in measured)))
    axes.set(xlabel="Answers a second", ylabel="Task F1 on RAGTruth, with 95% interval")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--readings", type=Path, required=True, help="keeps the encoder's work")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()

    train, dev = (read_set(args.data, "ragtruth", split) for split in ("train", "dev"))
    timed, warm_up = timing_rows(args.data)
    encoder = load_entailment(SMALL)
    kept = KeptEncoder(encoder, args.readings)
    rates = {name: checker_rate(name, timed, warm_up) for name in ("full", "small", "fast")}
    found = {name: of_checker(name, dev, args.readings) for name in rates}
    rates["word overlap"] = rate_of(overlap_risk, timed)
    rates["entailment alone"] = rate_of(lambda row: entailment_risk(row, encoder), timed)
    found["word overlap"] = of_baseline(overlap_risk, train, dev)
    found["entailment alone"] = of_baseline(lambda row: entailment_risk(row, kept), train, dev)

    (wrong, task), groups = labels(dev), list(map(source_of, dev))
    measured = [
        (
            name,
            bootstrap(auroc, wrong, risks, groups=groups),
            bootstrap(task_f1, wrong, flagged, task, groups=groups),
            rates[name],
        )
        for name, (risks, flagged) in found.items()
    ]
    peer_rate = baseline_rate(timed, os.cpu_count())
    lines = [(*line, line[-1] / peer_rate) for line in measured]
    print_table(("method", "AUROC", "task F1", "answers a second", "against the peer"), lines)
    print(f"ModernBERT-base: {peer_rate:.2f} answers a second.")
    if args.plot:
        draw(args.plot, measured, peer_rate)


if __name__ == "__main__":
    main()
