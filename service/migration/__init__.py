"""Moving from Elasticsearch or OpenSearch: checking requests, copying an index, and comparing responses."""
