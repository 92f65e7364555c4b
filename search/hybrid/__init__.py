"""The hybrid query: lexical and dense retrieval in parallel, then normalization, blending and rules."""
