#!/bin/sh
# Runs alphafuse from a container's read-only install. Numba reads only a writable cache, so it gets a copy.
set -eu
prefix=$(dirname "$(dirname "$(readlink -f "$0")")")
export ALPHAFUSE_CACHE="${ALPHAFUSE_CACHE:-$prefix/cache}" NUMBA_CACHE_DIR="${TMPDIR:-/tmp}/alphafuse-kernels"
[ -d "$NUMBA_CACHE_DIR" ] || cp -r "$prefix/kernels" "$NUMBA_CACHE_DIR"
exec "$prefix/venv/bin/alphafuse" "$@"
