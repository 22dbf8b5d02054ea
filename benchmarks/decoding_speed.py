"""The speed of guided decoding, in CPU time on one thread, with a source of 300 tokens.

    python benchmarks/decoding_speed.py --data DIR --work WORK

The guide comes from decoding_guide.py, with the same WORK. Every time includes reading the prompt.
The uncached baseline is so slow that it only searches for the first `--searched` tokens.
"""

import argparse
import threading
import time
from dataclasses import replace

import torch
from common import print_table
from decoding_baseline import Plain
from decoding_guide import MODEL, guide_folder
from decoding_sets import cases

from troth.draft.decoding import DecodingOptions
from troth.draft.decoding.guides import load_guide
from troth.draft.decoding.proposing import Proposer
from troth.draft.decoding.search import Search
from troth.draft.decoding.writing import Task, Writer
from troth.models.hf import HFModel
from troth.models.hf.decoding import Job, spelled, write
from troth.training.ripa.negatives import asking

_NEVER = threading.Event()


def task_of(network, lesson, source_tokens, max_tokens):
    ids = network.tokenizer(lesson.sources, add_special_tokens=False, verbose=False)["input_ids"]
    source = spelled(network.tokenizer, ids[:source_tokens])
    prompts = (asking(network, shown, lesson.question) for shown in (source, ""))
    return Task(*prompts, source, lesson.question, max_tokens)


def timed(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def greedy(network, task):
    return write(network, [Job(task.prompt, task.max_tokens, 0, 0, False, 0)])[0][1]


def guided(writer, task):
    return len(writer.write(task, _NEVER).tokens)


def first_tokens(writer, task, count):
    model = Proposer(writer.network, task.prompt, writer.options, _NEVER)
    scorer, finished = writer.guide.open(task.sources, task.question), Plain(writer, task).finished
    search = Search(model.candidates, scorer, finished, writer.options)
    while len(search.root.prefix) < count and not finished(search.root.prefix):
        search.next_token()
    return search.root.prefix


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--work", required=True)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--rows", type=int, default=3)
    parser.add_argument("--source-tokens", type=int, default=300)
    parser.add_argument("--max-tokens", type=int, default=24)
    parser.add_argument("--searched", type=int, default=1, help="0 leaves the baseline out")
    given = parser.parse_args(arguments)

    torch.set_num_threads(1)
    network = HFModel(given.model).network
    guide = load_guide(guide_folder(given.work, given.model, "wow", "ripa"), network, given.model)
    words, published = load_guide(None, network, given.model), DecodingOptions(early_stop=False)
    chosen = cases(given.data, "cnndm")[: given.rows]
    tasks = [task_of(network, case[2], given.source_tokens, given.max_tokens) for case in chosen]
    writers = {
        "greedy": network,
        "cad": Writer(network, "cad", words, DecodingOptions()),
        "kwd, no guide": Writer(network, "kwd", words, DecodingOptions()),
        "kwd": Writer(network, "kwd", guide, DecodingOptions()),
        "kcts, no guide": Writer(network, "kcts", words, DecodingOptions()),
        "kcts": Writer(network, "kcts", guide, DecodingOptions()),
        "kcts --no-early-stop": Writer(network, "kcts", guide, published),
    }
    guided(writers["kwd"], replace(tasks[0], max_tokens=2))  # the first pass is slower
    rows, base = [], None
    for name, writer in writers.items():
        runs = [timed(greedy if name == "greedy" else guided, writer, task) for task in tasks]
        tokens, seconds = map(sum, zip(*runs, strict=True))
        each, base = sorted(1000 * time / count for count, time in runs), base or seconds / tokens
        spread = f"{1000 * seconds / tokens:.0f} ({each[0]:.0f} to {each[-1]:.0f})"
        rows.append([name, tokens, spread, f"{seconds / tokens / base:.1f}"])
    print_table(["Method", "Tokens", "ms a token (range over rows)", "Times greedy"], rows)
    if not given.searched:
        return
    writer = writers["kcts --no-early-stop"]
    expected, slow = timed(Plain(writer, tasks[0]).searched, given.searched)
    rows = [["uncached", slow, "1.0", None]]
    for size in (1, published.batch_size):
        cached = replace(writer, options=replace(published, batch_size=size))
        ids, fast = timed(first_tokens, cached, tasks[0], given.searched)
        rows.append([f"cached, batches of {size}", fast, f"{slow / fast:.1f}", ids == expected])
    header = [f"Search for the first {given.searched} tokens", "Seconds", "Speed-up", "Same tokens"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
