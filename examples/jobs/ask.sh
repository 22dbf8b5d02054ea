#!/bin/sh
# Ask a question with memory, verification and a profile all at once.
# Needs a model server. See docs/ask.md, docs/memory.md and docs/calibrate.md.
set -eu
examples=$(dirname "$0")/..

troth index "$examples/handbook" -o corpus
troth memory add "$examples/shop-memory.csv" --memory memory

# A profile holds only for the settings that it was fitted with, so both runs share them.
ask() {
    troth ask "$@" --index corpus --passages 1 --memory memory --examples 2 \
        --revise cove,repair --cove factored --max-questions 1 --max-tokens 80 --concurrency 1 \
        --model "${MODEL:-smollm2-135m}" --base-url "${BASE_URL:-http://127.0.0.1:8080/v1}"
}

# Two labels cannot certify a bound, so the answer goes to review. It takes a few hundred.
ask --file "$examples/shop-questions.csv" -o labelled.jsonl
troth calibrate labelled.jsonl --gold gold -o ask-profile.json
ask "How many years is the warranty on a lamp?" --profile ask-profile.json -o answer.jsonl
