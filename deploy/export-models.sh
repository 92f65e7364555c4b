#!/bin/sh
# Usage: export-models.sh PREFIX. Exports $MODELS and $RERANKERS to PREFIX/cache. It needs a full install.
set -eu
export ALPHAFUSE_CACHE="$1/cache"
for model in $MODELS; do alphafuse model export "$model"; done
for model in ${RERANKERS:-}; do alphafuse model export --reranker "$model"; done
