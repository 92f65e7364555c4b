"""Aliases: atomic, durable, and usable in place of an index name."""

import threading

import pytest
from support import grpc_server
from support.servers import KEYWORDS_ONLY

from alphafuse import AlreadyExists, Client, Conflict, Engine, InvalidRequest, NotFound, PermissionDenied
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.service.rpc.messages import decode_message


def create_version(engine, name, **keys):
    engine.create_index(name, KEYWORDS_ONLY | keys)
    engine.upsert(name, [{"_id": name, "title": "fan"}])


def build_swap(index, alias="shop"):
    return [{"add": {"index": index, "alias": alias}}, {"remove": {"index": "*", "alias": alias}}]


def get_ids(engine, name="shop"):
    return [hit.id for hit in engine.search(name, "fan").hits]


def test_an_alias_stands_for_its_index_and_survives_a_restart(tmp_path):
    with Engine(tmp_path) as engine:
        create_version(engine, "v1", aliases={"shop": {}}, settings={"number_of_shards": 2})
        engine.upsert("shop", [{"_id": "2", "title": "fan heater"}])
        engine.put_mapping("shop", {"properties": {"colour": {"type": "keyword"}}})
        info = engine.reindex("shop", {"settings": {"number_of_shards": 1}})
        assert (info.name, info.aliases, info.documents) == ("v1", ("shop",), 2)
    with Engine(tmp_path) as engine:
        assert [info.name for info in engine.list_indexes()] == ["v1"]
        assert get_ids(engine) == ["v1", "2"]
        with pytest.raises(InvalidRequest, match=r"\[shop\] is an alias; name its index, \[v1\]"):
            engine.drop_index("shop")
        engine.drop_index("v1")
        create_version(engine, "v1")
        assert engine.list_aliases() == {}


def test_a_reader_always_finds_an_index_while_the_alias_moves(engine, tmp_path):
    create_version(engine, "shop")
    results, is_done = [], threading.Event()

    def search_until_done():
        while not is_done.wait(0.001):
            try:
                results.append(get_ids(reader))
            except Exception as error:
                results.append(error)

    with Engine(tmp_path / "data", read_only=True) as reader:
        assert get_ids(reader) == ["shop"]
        (thread := threading.Thread(target=search_until_done)).start()
        try:
            previous = "shop"
            for name in ("v1", "v2", "v3", "v4"):
                create_version(engine, name)
                engine.update_aliases(
                    [{"add": {"index": name, "alias": "shop"}}, {"remove_index": {"index": previous}}]
                )
                assert get_ids(reader) == get_ids(engine) == [name]
                previous = name
        finally:
            is_done.set()
            thread.join()
        with pytest.raises(Conflict, match="read-only"):
            reader.update_aliases(build_swap("v4"))
    assert results and [result for result in results if not isinstance(result, list) or len(result) != 1] == []


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        ({"add": {"index": "v2", "alias": "shop"}}, InvalidRequest, r"would name both \[v1\] and \[v2\]"),
        ({"add": {"index": "v1", "alias": "v2"}}, InvalidRequest, "has the name of an index"),
        ({"add": {"index": "shop", "alias": "other"}}, InvalidRequest, "is an alias"),
        ({"add": {"index": "v3", "alias": "other"}}, NotFound, r"no such index \[v3\]"),
        ({"add": {"index": "v1", "alias": "../x"}}, InvalidRequest, "not a valid index name"),
        ({"add": {"index": "v1", "alias": "x", "filter": {}}}, InvalidRequest, r"unsupported key \[filter\]"),
        ({"remove": {"index": "v2", "alias": "shop", "must_exist": True}}, NotFound, r"aliases \[shop\] missing"),
        ({"remove_index": {"index": "v*"}}, NotFound, "no such index"),
        ({"remove_index": {"index": "v2"}}, InvalidRequest, "cannot name the removed index"),
    ],
)
def test_a_failed_update_changes_nothing(engine, action, error, message):
    engine.create_index("v1", KEYWORDS_ONLY | {"aliases": {"shop": {}}})
    engine.create_index("v2", KEYWORDS_ONLY)
    with pytest.raises(error, match=message):
        engine.update_aliases([{"add": {"index": "v2", "alias": "next"}}, action])
    assert engine.list_aliases() == {"shop": "v1"}
    assert len(engine.list_indexes()) == 2


def test_an_index_cannot_take_the_name_or_the_alias_of_another(engine):
    engine.create_index("v1", KEYWORDS_ONLY | {"aliases": {"shop": {}}})
    with pytest.raises(AlreadyExists, match="as an alias"):
        engine.create_index("shop", KEYWORDS_ONLY)
    with pytest.raises(InvalidRequest, match="would name both"):
        engine.create_index("v2", KEYWORDS_ONLY | {"aliases": {"shop": {}}})
    assert [info.name for info in engine.list_indexes()] == ["v1"]


def test_clients_swap_aliases_only_with_an_admin_key(engine):
    typed = pb.IndexDefinition(aliases=["shop"], embedding={"disabled": True})
    create_version(engine, "v1", **decode_message(typed))
    create_version(engine, "v2")
    with (
        grpc_server.start_test_server(engine, admin_keys=("a" * 16,), read_keys=("r" * 16,)) as address,
        Client(address, api_key="a" * 16) as admin,
        Client(address, api_key="r" * 16) as reader,
    ):
        with pytest.raises(PermissionDenied):
            reader.update_aliases(build_swap("v2"))
        assert reader.list_aliases() == {"shop": "v1"}
        admin.update_aliases(build_swap("v2"))
        assert get_ids(reader) == ["v2"]
        assert reader.describe_index("shop").aliases == ("shop",)
