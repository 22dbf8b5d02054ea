"""Guided decoding against greedy decoding and copying, on dialogue and on summaries.

    python benchmarks/decoding.py --data DIR --work WORK --set wow --rows 100

Trained guides come from decoding_guide.py, with the same WORK. Replies and their scores are kept
there, so a run can be stopped, or extended with more rows or methods. A method is NAME, or
NAME-words for the guide that needs no training, with any options: `kcts:exploration=1`.
"""

import argparse
import json
import math
import time
from ast import literal_eval
from dataclasses import replace
from pathlib import Path

import numpy as np
import sacrebleu
import torch
from common import bootstrap, print_table
from decoding_guide import MODEL, guide_folder
from decoding_sets import MAX_TOKENS, PROMPTS, as_row, cases, k_copy, token_f1
from rouge_score.rouge_scorer import RougeScorer

from troth.blocking import wait_for
from troth.draft.decoding import DecodingOptions, GuidedDraft
from troth.draft.plain import PlainDraft
from troth.measure.checkers import load_checker
from troth.models.entailment import load_entailment
from troth.models.hf import HFModel
from troth.protocols import Run
from troth.text.sentences import split_sentences

METHODS = ["greedy", "copy", "cad", "kwd-words", "kcts-words", "fudge", "nado", "kwd", "kcts"]
_LEAD_SENTENCES = 3  # what "copy" takes of an article


class Kept:
    """Records in a file of JSON lines, made only when they are not there yet."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lines = self.path.read_text().split("\n")[:-1] if self.path.exists() else []
        self.records = {tuple(key): record for key, record in map(json.loads, lines)}

    def get(self, key, make):
        if key not in self.records:
            self.records[key] = make()
            with self.path.open("a") as file:
                file.write(json.dumps([key, self.records[key]]) + "\n")
        return self.records[key]


def drafter_for(method, model, given):
    wording = {
        "prompts": {"draft-sources": PROMPTS[given.set]},
        "max_tokens": MAX_TOKENS[given.set],
    }
    if method == "greedy":
        return PlainDraft(model, **wording)
    name, *settings = method.split(":")
    options = {key: literal_eval(value) for key, value in (one.split("=") for one in settings)}
    name, _, labels = name.partition("-")
    labels = labels or {"kwd": "ripa", "kcts": "ripa", "cad": "words"}.get(name, name)
    trained_on = given.guide_set or given.set
    guide = None if labels == "words" else guide_folder(given.work, given.model, trained_on, labels)
    return GuidedDraft(model, name, guide=guide, options=DecodingOptions(**options), **wording)


def replies_of(method, model, chosen, given, kept):
    if method == "copy":
        ends = [split_sentences(one.sources)[:_LEAD_SENTENCES][-1][1] for _, _, one in chosen]
        return [{"text": one.sources[:end]} for (_, _, one), end in zip(chosen, ends, strict=True)]
    drafter = drafter_for(method, model, given)

    def write(lesson):
        run, started = Run(), time.process_time()
        text = wait_for(drafter.draft(as_row(lesson), run)).answer
        seconds = time.process_time() - started
        return {"text": text, "tokens": run.usage.completion_tokens, "seconds": seconds}

    settings = json.dumps(drafter.describe())
    return [kept.get((settings, name), lambda one=one: write(one)) for name, _, one in chosen]


class Judges:
    """None guided any search: Troth's checker, a language model that wrote no reply, and if asked
    for a bare entailment model, which unlike the checker and the guides counts no shared words."""

    def __init__(self, checker, fluency, entailment, work):
        self.names = checker, fluency
        self.entailment = load_entailment() if entailment else None
        self.checker, self.network = load_checker(checker), HFModel(fluency).network
        self.kept = Kept(Path(work) / "judged.jsonl")

    def judge(self, case_id, lesson, text):
        def make():
            row = replace(as_row(lesson), answer=text)
            found = wait_for(self.checker.measure(row, Run()))
            return {"verdict": found.verdict, "trust": found.trust, "loss": self.loss(text)}

        return self.kept.get((*self.names, case_id, text), make)

    def entailed(self, case_id, lesson, text):
        def make():
            return bool(self.entailment.predict([(lesson.sources, text)]).argmax() == 1)

        return self.kept.get(("entailed", case_id, text), make) if self.entailment else math.nan

    @torch.inference_mode()
    def loss(self, text):
        ids = [self.network.end_ids[0], *self.network.tokenizer(text)["input_ids"]]
        row = torch.tensor([ids[: self.network.window]], device=self.network.module.device)
        return float(self.network.module(input_ids=row, labels=row).loss)


def measured(chosen, replies, judges):
    """Each metric, as a value for each row."""
    rouge, rows = RougeScorer(["rougeL"], use_stemmer=True), []
    for (case_id, _, lesson), reply in zip(chosen, replies, strict=True):
        text, reference = reply["text"], lesson.answer
        judged = judges.judge(case_id, lesson, text)
        rows.append(
            {
                "Ungrounded": judged["verdict"] in ("contradicted", "unsupported"),
                "Supported": judged["verdict"] == "supported",
                "Entailed": judges.entailed(case_id, lesson, text),
                "KF1": token_f1(text, lesson.sources),
                "K-Copy": k_copy(text, lesson.sources),
                "F1": token_f1(text, reference),
                "BLEU": sacrebleu.sentence_bleu(text, [reference]).score / 100,
                "ChrF": sacrebleu.sentence_chrf(text, [reference]).score / 100,
                "ROUGE-L": rouge.score(reference, text)["rougeL"].fmeasure,
                "Words": len(text.split()),
                "Perplexity": math.exp(judged["loss"]),
                "tokens": reply.get("tokens", 0),
                "seconds": reply.get("seconds", 0),
            }
        )
    return {name: np.array([row[name] for row in rows], float) for name in rows[0]}


def print_results(results, groups):
    def shown(statistic, *columns, scale=100, digits=0):
        found = [f"{scale * x:.{digits}f}" for x in bootstrap(statistic, *columns, groups=groups)]
        return "{} ({} to {})".format(*found)

    def cut(ours, greedy):
        return 1 - ours.sum() / greedy.sum() if greedy.any() else math.nan

    def verdicts(method, one):
        base = results.get("greedy") if method != "greedy" else None
        yield from (method, shown(np.mean, one["Ungrounded"]))
        yield base and shown(cut, one["Ungrounded"], base["Ungrounded"])
        yield from (shown(np.mean, one[name]) for name in (*shares, "K-Copy"))
        yield base and shown(np.mean, one["ROUGE-L"] - base["ROUGE-L"], digits=1)
        speed = (
            lambda tokens, seconds: tokens.sum() / seconds.sum(),
            one["tokens"],
            one["seconds"],
        )
        yield shown(*speed, scale=1, digits=1) if one["seconds"].any() else None

    def wording(method, one):
        yield from (method, *(shown(np.mean, one[name], digits=1) for name in overlaps))
        yield shown(np.median, one["Perplexity"], scale=1)
        yield shown(np.mean, one["Words"], scale=1)

    unjudged = any(np.isnan(one["Entailed"]).any() for one in results.values())
    shares = ["Supported"] if unjudged else ["Supported", "Entailed"]
    header = ["Method", "Ungrounded %", "Cut %", *(f"{name} %" for name in shares), "K-Copy"]
    header += ["ROUGE-L against greedy"]
    print_table([*header, "Tokens a CPU second"], (list(verdicts(*one)) for one in results.items()))
    overlaps = ["KF1", "F1", "BLEU", "ChrF", "ROUGE-L"]
    header = ["Method", *overlaps, "Median perplexity", "Words"]
    print_table(header, (list(wording(*one)) for one in results.items()))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--work", required=True, help="keeps guides, replies and scores")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--set", default="wow", choices=list(PROMPTS))
    parser.add_argument("--split", default="dev", help="train, for choosing options")
    parser.add_argument("--guide-set", help="use guides that were trained on this other set")
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--checker", default="full")
    parser.add_argument("--fluency", default="hf:distilbert/distilgpt2")
    parser.add_argument("--entailment", action="store_true", help="a second judge; for wow")
    parser.add_argument("--show", action="store_true", help="print every reply")
    given = parser.parse_args(arguments)

    chosen = cases(given.data, given.set, given.split)
    # Guides learn from the first train rows.
    chosen = (chosen if given.split == "dev" else chosen[::-1])[: given.rows]
    model, kept = HFModel(given.model, timeout=1e5), Kept(Path(given.work) / "replies.jsonl")
    replies = {method: replies_of(method, model, chosen, given, kept) for method in given.methods}
    judges = Judges(given.checker, given.fluency, given.entailment, given.work)
    results = {method: measured(chosen, some, judges) for method, some in replies.items()}
    for place, (_, _, lesson) in enumerate(chosen if given.show else ()):
        print(f"\n{lesson.sources[:300]}\n> {lesson.question}")
        for method, some in replies.items():
            mark = "x" if results[method]["Ungrounded"][place] else " "
            print(f"  {mark} {method}: {some[place]['text']}")
    print(f"{given.model}, {len(chosen)} {given.set} {given.split} rows, with 95% intervals\n")
    print_results(results, [group for _, group, _ in chosen])


if __name__ == "__main__":
    main()
