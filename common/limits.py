"""Request size limits. Each is far above normal use, and docs/operations.md lists them."""

MAX_MESSAGE_BYTES = 64 * 2**20
SEARCH_BYTES = 4 * 2**20  # of one search's body or message
BATCH_BYTES = 16 * 2**20  # of a batch's body or message
MULTI_GET_BYTES = 6 * 2**20  # fits MAX_RESULT_WINDOW ids of MAX_ID_BYTES
MAX_RESULT_WINDOW = 10_000  # from + size
MAX_RETRIEVAL_DEPTH = 10_000
MAX_RERANK_WINDOW = 1_000
MAX_NESTING_DEPTH = 32
MAX_CLAUSES = 4_096  # queries and functions in one request; also the terms of one query text
MAX_TERMS = 65_536  # values in one terms or ids query; also words × fields in one request
MAX_FUZZY_WORDS = 1_024  # words × fields in one request; each reads a whole vocabulary
MAX_QUERY_CHARACTERS = 32_768
MAX_PATTERN_CHARACTERS = 1_000
TERM_MATCH_SECONDS = 1  # for the `include` or `exclude` pattern of a facet, on one term
MAX_SORT_FIELDS = 64
MAX_TAG_CHARACTERS = 256  # of a highlight's tag
FACET_VALUES = 2_000_000  # distinct values counted for one level of facets, divided among the shards
FACET_VALUES_PER_DOCUMENT = 4  # added to the above
MAX_BATCH_SEARCHES = 1_000
MAX_EVENTS = 10_000  # in one batch
MAX_EVENT_BYTES = 16 * 2**10
MAX_CLIENT_ID_CHARACTERS = 100  # as in UBI
MAX_ID_BYTES = 512
MAX_SHARDS = 128  # of one index
MAX_FIELDS = 1_000
MAX_NESTED_OBJECTS = 10_000  # in one document, over all nested paths
MAX_DOCUMENT_TOKENS = 1_000_000  # that a custom analyzer makes of one field of one document
REGEX_SECONDS = 1  # of processor time, for a pattern in an index definition
MAX_DIMENSIONS = 8_192
MAX_TREES = 1_000  # of a trained ranker
MAX_TREE_DEPTH = 8
MAX_RANKER_FEATURES = 512
MAX_ADAPTER_RANK = 256
TRAINED_MODEL_BYTES = 8 * 2**20  # in all profiles of one index

# The budget of one request, which all searches of a batch share.
MAX_BUCKETS = 65_536
HITS = 100_000
REPLY_BYTES = 64 * 2**20
HIGHLIGHT_TOKENS = 2_000_000
RERANK_TOKENS = 1_000_000
SEARCH_SECONDS = 30  # the default timeout
MAX_SEARCH_SECONDS = 300  # the largest `timeout` that takes effect
