#!/bin/sh
# Usage: install.sh PREFIX, from the repository's root, after export-models.sh.
# Installs the `serve` group, the compiled kernels and the command PREFIX/bin/alphafuse.
set -eu
prefix=$1
python -m venv --without-pip "$prefix/venv"
python -m pip --python "$prefix/venv/bin/python" install --quiet --constraint requirements.lock --group serve
python -m pip --python "$prefix/venv/bin/python" install --quiet --no-deps .
install -D deploy/launcher.sh "$prefix/bin/alphafuse"
export ALPHAFUSE_CACHE="$prefix/cache" NUMBA_CACHE_DIR="$prefix/kernels"
"$prefix/venv/bin/python" -I deploy/compile_kernels.py "${MODELS%% *}"
chmod -R a+rX "$prefix"
