"""The Elasticsearch routes that relevance work needs: a thin adapter over the engine."""
