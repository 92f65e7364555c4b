"""A small index with no model, and events for its searches."""

import pytest

from alphafuse import Engine

DEFINITION = {
    "mappings": {
        "properties": {
            "title": {"type": "text"},
            "category": {"type": "keyword"},
            "price": {"type": "double"},
        }
    },
    "embedding": False,
}
TITLES = ["Quiet desk fan", "Desk fan, white", "Ceiling fan", "Fan heater", "Desk lamp", "Electric kettle"]
DOCUMENTS = [
    {"_id": f"p{index}", "title": title, "category": "Fans" if index < 4 else "Home", "price": 10.0 * (index + 1)}
    for index, title in enumerate(TITLES)
]


def create_shop(engine, **settings):
    engine.create_index("shop", DEFINITION | {"settings": settings})
    engine.upsert("shop", DOCUMENTS)


def build_event(query_id, object_id, action_name="click", **keys):
    attributes = {"object": {"object_id": object_id}}
    return {"action_name": action_name, "query_id": query_id, "event_attributes": attributes, **keys}


def read_log_bytes(data_directory):
    return b"".join(path.read_bytes() for path in (data_directory / "query-log").rglob("*.sqlite*"))


@pytest.fixture
def shop(tmp_path):
    with Engine(tmp_path / "data", query_log=True) as engine:
        create_shop(engine)
        yield engine
