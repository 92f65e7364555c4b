import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from msgspec.structs import fields
from support.request_samples import PAGE, PROFILE, VALID_BODIES

from alphafuse.common import limits
from alphafuse.common.errors import InvalidRequest, NotFound, ScriptError
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.query import queries, request, response
from alphafuse.query.parsing import parse_profile, parse_request
from alphafuse.query.response import Breakdown, Explanation, Hit, ItemResult, SearchResponse
from alphafuse.service.rpc.facets import convert_facet_results
from alphafuse.service.rpc.messages import decode_message, encode_message


def round_trip_protobuf(message_type, value):
    return decode_message(message_type.FromString(encode_message(message_type, value).SerializeToString()))


def test_every_request_round_trips_through_protobuf():
    for body in VALID_BODIES:
        tree = parse_request(body)
        assert round_trip_protobuf(pb.SearchRequest, tree) == tree
    # repr distinguishes 1 from 1.0 and True.
    assert repr(round_trip_protobuf(pb.SearchRequest, parse_request(PAGE))) == repr(parse_request(PAGE))
    assert round_trip_protobuf(pb.RankingProfile, parse_profile(PROFILE)) == parse_profile(PROFILE)


def test_every_attribute_has_a_field():
    exempt_attributes = {
        "Match": {"slop"},
        "MatchBoolPrefix": {"slop", "auto_generate_synonyms_phrase_query"},
        "MatchPhrase": {attribute.name for attribute in fields(queries.TextQuery)},
        "MatchPhrasePrefix": {attribute.name for attribute in fields(queries.TextQuery)},
        **{f"{kind}Facet": {"facets"} for kind in ("Stats", "ExtendedStats", "Cardinality", "TopHits")},
        "Facet": {"name", "facets"},
    }
    for name, message in pb.DESCRIPTOR.message_types_by_name.items():
        struct = vars(queries).get(name) or vars(request).get(name) or vars(response).get(name)
        if isinstance(struct, type):
            proto_fields = {field.removesuffix("_json") for field in [*message.fields_by_name, *message.oneofs_by_name]}
            expected = {attribute.name.rstrip("_").removesuffix("_json") for attribute in fields(struct)}
            assert expected - proto_fields <= exempt_attributes.get(name, set()), name


def test_response_round_trips_through_protobuf():
    explanation = Explanation(0.0, "all", "sum", (Explanation(0.0, ""),))
    full_hit = Hit("a", 0.0, '{"名":1}'.encode(), (2**53 + 1, None, "x"), {"name": ["<em>a</em>"]}, False, True)
    full_hit.breakdown, full_hit.explanation = Breakdown(0.0, None, 0.0, 1.0, 0.5), explanation
    full_response = SearchResponse(
        2, [full_hit, Hit("b", None)], 0.0, 1.5, {"x": {"value": None}}, "fan", 0.0, {"fetch": 0.0}
    )
    for sent in (full_response, SearchResponse(0, [])):
        assert round_trip_protobuf(pb.SearchResponse, sent) == sent


def test_an_item_keeps_its_outcome_or_error():
    assert round_trip_protobuf(pb.ItemResult, ItemResult("a", "not_found", 3)) == ItemResult("a", "not_found", 3)
    for error in (NotFound("gone"), ScriptError("bad: token", 2, 7)):
        outcome = round_trip_protobuf(pb.ItemResult, ItemResult("a", error)).outcome
        assert (type(outcome), outcome.args) == (type(error), error.args)


def test_aggregations_become_typed_results():
    stats = {"count": 0, "min": None, "max": None, "avg": None, "sum": 0.0}
    aggregations = {
        "brands": {"sum_other_doc_count": 4, "buckets": [{"key": "a", "doc_count": 2, "cheapest": {"value": 0.0}}]},
        "bands": {"buckets": {"rest": {"from": 0.0, "doc_count": 6}}},
        "steps": {"buckets": [{"key": 50.0, "doc_count": 6}]},
        "sale": {"doc_count": 0, "prices": stats},
    }
    facets = pb.SearchResponse(facets=convert_facet_results(parse_request(PAGE).facets, aggregations)).facets
    assert facets["brands"].sum_other_doc_count == 4
    assert facets["brands"].buckets[0] == pb.Bucket(
        key={"string_value": "a"}, doc_count=2, facets={"cheapest": {"value": 0}}
    )
    assert facets["bands"].buckets[0] == pb.Bucket(key={"string_value": "rest"}, doc_count=6, **{"from": 0})
    assert facets["steps"].buckets[0].key.double_value == 50
    assert facets["sale"].buckets[0].facets["prices"] == pb.FacetResult(count=0, sum=0)


def build_nested_query(levels):
    return {"constant_score": {"filter": build_nested_query(levels - 1)}} if levels > 1 else {"match_all": {}}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({}, "query: a Query needs one of its fields set"),
        ({"hybrid": {"text": "x", "alpha": 1.5}}, "query.hybrid: [alpha] must be between 0 and 1"),
        ({"hybrid": {"vector": [float("inf")]}}, "query.hybrid.vector: expected a vector"),
        ({"hybrid": {"text": "x", "method": 9}}, "query.hybrid.method: 9 is not a known value"),
        ({"match": {"query": "x"}}, "[field] is required"),
        ({"term": {"field": "a", "value": {"list_value": {}}}}, "expected a string, number or boolean"),
        ({"terms": {"field": "a", "values": [{"int_value": 1}, {}]}}, "query.terms.values[1]: expected"),
        ({"geo_distance": {"field": "a", "origin": {"lat": 91}}}, "latitude 91"),
        ({"function_score": {"min_score": float("nan")}}, "min_score: expected a finite number"),
        ({"function_score": {"functions": [{"decay": {"field": "a", "scale": {"int_value": 1}}}]}}, "[curve] is"),
        ({"bool": {"should": [{"match_all": {}}] * limits.MAX_CLAUSES}}, "too many clauses"),
        (build_nested_query(limits.MAX_NESTING_DEPTH + 1), "nested too deeply"),
    ],
)
def test_typed_messages_are_validated_like_json(query, message):
    with pytest.raises(InvalidRequest) as exc_info:
        decode_message(pb.SearchRequest(query=query))
    assert message in str(exc_info.value)


def test_the_generated_code_is_up_to_date(tmp_path):
    directory = Path(pb.__file__).parent
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-Ialphafuse/proto={directory}", "-o", tmp_path / "set"]
    subprocess.run([*protoc, "alphafuse/proto/alphafuse.proto"], check=True)

    def strip_json_names(file):
        for message in file.message_type:
            for field in [*message.field, *(field for entry in message.nested_type for field in entry.field)]:
                field.ClearField("json_name")
        return file

    regenerated = FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file[0]
    assert strip_json_names(regenerated) == strip_json_names(
        FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    )


def test_repeated_rules_and_filters_are_converted_once():
    def decode_query(text, weight):
        hybrid = {"text": text, "filter": [{"exists": {"field": "price"}}]}
        function_score = {"query": {"hybrid": hybrid}, "functions": [{"weight": weight}]}
        return decode_message(pb.SearchRequest(query={"function_score": function_score})).query

    first, second, third = decode_query("fan", 2), decode_query("sofa", 2), decode_query("fan", 3)
    assert first.functions is second.functions and first.query.filter is second.query.filter
    assert (second.query.text, third.functions[0].weight) == ("sofa", 3)
