"""Query rewriting: spelling correction, prefix completion, more-like-this and query classification."""
