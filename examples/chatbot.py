"""A chatbot that answers from an indexed folder, with Troth between it and its model.

    troth index examples/handbook -o corpus
    troth serve --upstream https://api.openai.com/v1 --on-doubt repair
    python examples/chatbot.py corpus --model gpt-4o-mini

It reads one question a line. The proxy needs only `base_url`: the passages are in the system
prompt, so they are what each answer is checked against. Reading `troth` in the reply is optional.
"""

import argparse
import os
import sys
import time

from openai import OpenAI

from troth.sources.corpus import Corpus

INSTRUCTIONS = "Answer the customer in one or two sentences, from these passages alone."


def answer(client, model, corpus, question):
    """Prints the answer as it comes, and returns what Troth made of it."""
    passages = [passage.text for passage in corpus.find(question, limit=2)]
    messages = [
        {"role": "system", "content": "\n\n".join([INSTRUCTIONS, *passages])},
        {"role": "user", "content": question},
    ]
    for chunk in client.chat.completions.create(model=model, messages=messages, stream=True):
        for choice in chunk.choices:
            print(choice.delta.content or "", end="", flush=True)
    return chunk.troth


def reviewed(client, report_id):
    """Waits for a reviewer's decision on a held answer."""
    while True:
        review = client.get(f"/reports/{report_id}", cast_to=object)["review"]
        if review["status"] != "pending":
            return review["answer"] or "Sorry, we have no answer to that."
        time.sleep(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", help="a folder from `troth index`")
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", default="http://127.0.0.1:8000/v1")
    args = parser.parse_args()

    client = OpenAI(base_url=args.base_url, api_key=os.environ.get("OPENAI_API_KEY", "none"))
    corpus = Corpus(args.corpus)
    if sys.stdin.isatty():
        print("Ask a question. Ctrl-D ends the chat.")
    for question in filter(None, map(str.strip, sys.stdin)):
        result = answer(client, args.model, corpus, question)
        print("\n[{action}: {verdict}, trust {trust}]".format(**result), flush=True)
        if result["action"] == "held":
            print(reviewed(client, result["id"]))


if __name__ == "__main__":
    main()
