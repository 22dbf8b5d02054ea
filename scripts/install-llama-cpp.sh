#!/bin/sh
# Installs conda-forge's CPU build of llama.cpp, unless llama-server is already on PATH.
# Usage: scripts/install-llama-cpp.sh [BIN]
# llama-server is linked into the folder BIN: /usr/local/bin if writable, or else ~/.local/bin.
set -eu

if command -v llama-server >/dev/null; then
    exit 0
fi

prefix="${XDG_CACHE_HOME:-$HOME/.cache}/troth-dev/llama.cpp"
if [ -w /usr/local/bin ]; then bin=/usr/local/bin; else bin="$HOME/.local/bin"; fi
bin="${1:-$bin}"

if [ ! -x "$prefix/bin/llama-server" ]; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "This needs micromamba, mamba or conda. Or put your own llama-server on PATH." >&2
        exit 2
    }
    "$conda" create --yes --quiet --prefix "$prefix" \
        --override-channels --channel conda-forge 'llama.cpp=*=cpu*'
fi

mkdir -p "$bin"
ln -sf "$prefix/bin/llama-server" "$bin/llama-server"
command -v llama-server >/dev/null || echo "Add $bin to PATH." >&2
