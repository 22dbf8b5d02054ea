#!/bin/sh
# Train a guide, and decode with it. Needs the [local] extra. See docs/decoding.md.
set -eu
examples=$(dirname "$0")/..
model=${HF_MODEL:-hf:google/flan-t5-small}

# These few rows only show the steps. A useful guide takes a few hundred.
head -n 12 "$examples/grounded.jsonl" > guide-rows.jsonl
troth train ripa guide-rows.jsonl --model "$model" --epochs 1 -o guide

troth ask "How long do I have to return an item?" --source "$examples/returns.md" \
    --model "$model" --draft kcts --guide guide --simulations 10 --max-tokens 16 -o guided.jsonl
