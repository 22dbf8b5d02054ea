#!/bin/sh
# Put the proxy in front of a chatbot that answers from a folder of PDFs.
# Needs the [server] and [documents] extras and a model server. See docs/proxy.md.
set -eu
examples=$(dirname "$0")/..
port=${PORT:-8000}

troth index "$examples/manuals" -o manuals-corpus

troth serve --upstream "${BASE_URL:-http://127.0.0.1:8080/v1}" --on-doubt repair --port "$port" &
proxy=$!
trap 'kill $proxy; wait' EXIT
until curl --silent --fail --output /dev/null "http://127.0.0.1:$port/healthz"; do
    kill -0 $proxy
    sleep 1
done

python "$examples/chatbot.py" manuals-corpus --model "${MODEL:-smollm2-135m}" \
    --base-url "http://127.0.0.1:$port/v1" <<QUESTIONS | tee chat.txt
How long is the warranty on the Arc lamp?
What colour is the Brook kettle?
QUESTIONS
