#!/bin/sh
# Audit a ragas export, and gate CI on it. See docs/check.md.
# One of the six answers is wrong, so MAX_FLAGGED=0.1 fails the gate, with exit status 1.
set -eu
examples=$(dirname "$0")/..

troth check "$examples/ragas.csv" -o reports.jsonl
troth gate reports.jsonl --max-flagged "${MAX_FLAGGED:-0.2}" --max-unchecked 0 --max-abstained 0.2
