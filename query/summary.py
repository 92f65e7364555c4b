"""The text and the filters of a query tree, for the query log and for category pages."""

from msgspec import Struct

from . import queries
from .node import Scalar
from .queries import Query


class QuerySummary(Struct):
    text: str = ""  # of the first full-text clause
    terms: dict[str, Scalar] = {}  # the fields that are required to have one exact value
    is_filtered: bool = False
    is_prefix: bool = False


def summarize_query(query: Query) -> QuerySummary:
    summary = QuerySummary()
    _add_clause(summary, query, is_required=True)
    return summary


def _add_clause(summary: QuerySummary, query: Query, *, is_required: bool) -> None:
    match query:
        case queries.Hybrid():
            summary.text, summary.is_prefix = summary.text or query.text or "", bool(query.prefix)
            _add_filters(summary, query.filter, is_required=is_required)
            if query.lexical is not None and not summary.text:
                _add_clause(summary, query.lexical, is_required=False)
        case queries.FunctionScore() | queries.ScriptScore():
            _add_clause(summary, query.query, is_required=is_required)
        case queries.Bool():
            for clause in query.must:
                _add_clause(summary, clause, is_required=is_required)
            for clause in query.should:
                _add_clause(summary, clause, is_required=False)
            _add_filters(summary, query.filter, is_required=is_required)
            summary.is_filtered |= is_required and bool(query.must_not)
        case queries.Boosting():
            _add_clause(summary, query.positive, is_required=is_required)
        case queries.DisMax():
            for clause in query.queries:
                _add_clause(summary, clause, is_required=False)
        case queries.Match() | queries.MatchPhrase() | queries.MatchBoolPrefix() | queries.MultiMatch():
            if not summary.text:
                summary.text, summary.is_prefix = str(query.query), _is_bool_prefix(query)
        case queries.MatchAll():
            pass
        case _:
            _add_filters(summary, (query,), is_required=is_required)


def _add_filters(summary: QuerySummary, filters: tuple[Query, ...], *, is_required: bool) -> None:
    for query in filters if is_required else ():
        summary.is_filtered = True
        match query:
            case queries.Term(field=field, value=value) | queries.Terms(field=field, values=(value,)):
                summary.terms[field] = value
            case queries.Bool():
                _add_filters(summary, query.must + query.filter, is_required=True)
            case queries.ConstantScore():
                _add_filters(summary, (query.filter,), is_required=True)
            case _:
                pass


def _is_bool_prefix(query: Query) -> bool:
    is_multi_field = isinstance(query, queries.MultiMatch) and query.type == "bool_prefix"
    return is_multi_field or isinstance(query, queries.MatchBoolPrefix)
