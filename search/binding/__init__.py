"""Binding: validates a query against the schema, resolves `now`, and builds a plan with the term statistics."""
