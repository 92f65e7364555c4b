"""Writes fixtures.tar.xz, whose path is the argument. Run it with release 0.1.0 (storage format 1) installed."""

import json
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from alphafuse import Engine

PRODUCTS = ["desk fan", "garden hose", "cast iron skillet", "儿童雨靴", "crème brûlée torch", "leather sofa"]
MAPPINGS = {"properties": {"title": {"type": "text"}, "brand": {"type": "keyword"}, "price": {"type": "double"}}}
PROFILES = {
    "semantic": {"hybrid": {"alpha": 0.9}},
    "cheap": {"rules": {"functions": [{"gauss": {"price": {"origin": 0, "scale": 20}}}]}},
}
DEFINITIONS = {
    "single": {"mappings": MAPPINGS},
    "sharded": {"mappings": MAPPINGS, "settings": {"number_of_shards": 3}},
    "caller": {"mappings": MAPPINGS, "embedding": {"dimensions": 4}},
}


def populate_index(engine, name):
    dimensions = engine.create_index(name, DEFINITIONS[name]).definition["embedding"]["dimensions"]
    generator = np.random.default_rng(0)
    titles = [f"{color} {product}" for color in ("red", "blue") for product in PRODUCTS]
    documents = [
        {"_id": f"p{row}", "title": title, "brand": f"b{row % 3}", "price": row + 0.5}
        for row, title in enumerate(titles)
    ]
    for document in documents if name == "caller" else documents[::4]:
        document["_vector"] = generator.normal(size=dimensions).tolist()
    engine.upsert(name, [*documents, {"_id": "no text", "price": 1}])
    engine.update(name, [{"_id": "p1", "price": 99.0}])
    engine.delete(name, ["p2"])
    engine.set_synonyms(name, "sofa, couch\nblower => fan")
    for profile_name, profile in PROFILES.items():
        engine.save_profile(name, profile_name, profile, default=profile_name == "semantic")


def describe_contents(engine, name):
    info = engine.describe_index(name)
    keys = ("definition", "synonyms", "profiles", "default_profile")
    return {key: getattr(info, key) for key in keys} | {"documents": list(engine.export(name, vectors=True))}


def write_fixtures(output_path):
    with TemporaryDirectory() as temporary:
        root = Path(temporary)
        with Engine(root / "data") as engine:
            for name in DEFINITIONS:
                populate_index(engine, name)
                with (root / f"{name}.backup").open("wb") as target:
                    engine.backup(name, target)
            expected = {name: describe_contents(engine, name) for name in DEFINITIONS}
        (root / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(output_path, "w:xz") as archive:
            for path in sorted(root.iterdir()):
                archive.add(
                    path, path.name, filter=lambda member: member.replace(uid=0, gid=0, uname="", gname="", deep=False)
                )


if __name__ == "__main__":
    write_fixtures(sys.argv[1])
