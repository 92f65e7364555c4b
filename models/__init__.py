"""Loading, exporting and running encoders and rerankers."""

import os

# Each library reads its variable once, at import. The Hub's telemetry makes a request even for a cached model.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
