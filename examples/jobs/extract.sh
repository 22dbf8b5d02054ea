#!/bin/sh
# Extract fields with a local model, calibrate, and queue the doubtful fields for review.
# Needs the [server] extra and a model server. See docs/extract.md and docs/review.md.
set -eu
examples=$(dirname "$0")/..

troth extract "$examples/orders.jsonl" --schema "$examples/order.schema.json" \
    --model "${MODEL:-smollm2-135m}" --base-url "${BASE_URL:-http://127.0.0.1:8080/v1}" \
    --samples 2 --concurrency 1 -o records.jsonl

# Four records cannot certify a bound, so every field goes to a person. It takes a few hundred.
troth calibrate records.jsonl --gold gold -o profile.json --html calibration.html
troth route records.jsonl --profile profile.json -o routed.jsonl

# Decide with `troth serve`, at http://127.0.0.1:8000/review, and run the last line again.
troth review import routed.jsonl
troth review apply routed.jsonl -o orders.csv
