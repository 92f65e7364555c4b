"""Writes product_analyzer.tar.xz, whose path is the argument. Run it with release 0.1.0 installed."""

import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from alphafuse import Engine

TITLES = ["It", "Wall Shelves", "藍牙耳機", "Panel 0311"]
MAPPINGS = {"properties": {"title": {"type": "text", "analyzer": "product"}}}


def write_archive(output_path):
    with TemporaryDirectory() as temporary:
        root = Path(temporary)
        with Engine(root / "data") as engine:
            for name, shard_count in (("single", 1), ("sharded", 3)):
                settings = {"number_of_shards": shard_count}
                engine.create_index(name, {"mappings": MAPPINGS, "settings": settings, "embedding": False})
                engine.upsert(name, [{"_id": f"p{row}", "title": title} for row, title in enumerate(TITLES)])
                with (root / f"{name}.backup").open("wb") as target:
                    engine.backup(name, target)
        with tarfile.open(output_path, "w:xz") as archive:
            for path in sorted(root.iterdir()):
                archive.add(path, path.name)


if __name__ == "__main__":
    write_archive(sys.argv[1])
