"""Generates documents from an index definition and from the values that its searches look for."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from alphafuse.common.dates import format_date
from alphafuse.index.schema import NUMBER_TYPES, Schema
from alphafuse.query import queries, request, suggesters
from alphafuse.query.parsing import parse_request
from alphafuse.service.migration.checking import iter_nodes

WORDS = [
    *("fan", "fans", "fancy", "ceiling", "Wi-Fi", "kettle", "woollen", "running", "the", "and", "Café", "1,5", "20 mm"),
    *("<b>steel</b>", "R&D", "PowerShot500", "Samsung", "big sample", "maker's", "quiet"),
]


class DocumentGenerator:
    def __init__(self, definition, bodies, rng):
        self.rng, self.schema = rng, Schema(definition | {"aliases": {}, "embedding": False})
        self.words, self.values, self.dynamic_types = list(WORDS), defaultdict(list), {}
        for body in bodies:
            for node in iter_nodes(parse_request(body)):
                self._record_node(node)
        paths = [field.path for field in self.schema.all_fields.values()]
        self.dynamic_types = {
            name: field_type
            for name, field_type in sorted(self.dynamic_types.items())
            if not any(name == path or name.startswith(f"{path}.") for path in paths)
            and name not in self.schema.copy_sources
            and not name.startswith("_")
            and "*" not in name
        }

    def generate_document(self, doc_id):
        document = {"_id": doc_id} | self._generate_object("")
        for name, field_type in self.dynamic_types.items():
            # `name.analyzed` is a sub-field that a dynamic template adds, and `stock.count` is in an object.
            path = name.rpartition(".")[0] if "." in name and field_type == "text" else name
            if self.rng.random() < 0.9:
                _set_value(document, path, self._generate_value(name, field_type))
        return document

    def _record_node(self, node):
        match node:
            case queries.Term():
                values = [node.value]
            case queries.Terms():
                values = list(node.values)
            case queries.Range():
                bounds = [bound for bound in (node.gt, node.gte, node.lt, node.lte) if str(bound).isdigit()]
                values = [int(bound) + offset for bound in bounds for offset in (-1, 0, 1)]
            case _:
                values = []
        is_text = isinstance(node, queries.TextQuery | queries.SimpleQueryString | suggesters.PhraseSuggester)
        self.words += [node.query, *node.query.split()] if is_text and hasattr(node, "query") else []
        names = [node.field] if isinstance(getattr(node, "field", None), str) else []
        names += [name.partition("^")[0] for name in node.fields] if is_text and not names else []
        for name in names:
            self.values[name] += values
            if is_text or isinstance(node, queries.FieldValueFactor | request.StatsFacet) or values:
                value_types = {bool: "boolean", str: "keyword"}
                self.dynamic_types[name] = "text" if is_text else value_types.get(type([*values, 0][0]), "long")
            elif isinstance(node, queries.Sort | request.TermsFacet):
                has_keyword_template = any(
                    template.mapping.get("type") == "keyword" and template.matches_field(name, "string")
                    for template in self.schema.dynamic_templates
                )
                self.dynamic_types.setdefault(name, "keyword" if has_keyword_template else "long")

    def _generate_object(self, scope):
        schema, values = self.schema.get_scope(scope), {}
        for name, field in schema.fields.items():
            is_source_field = name == field.path and schema.nested_paths.find_scope(name) == scope
            if is_source_field and self.rng.random() < 0.95:
                _set_value(values, name.removeprefix(schema.prefix), self._generate_value(name, field.type, field))
        for path in schema.child_paths:
            children = [self._generate_object(path) for _ in range(self.rng.randint(0, 3))]
            _set_value(values, path.removeprefix(schema.prefix), children)
        return values

    def _generate_value(self, name, field_type, field=None):
        rng = self.rng
        if self.values[name] and rng.random() < 0.8:
            return rng.choice(self.values[name])
        if field_type in ("text", "completion"):
            return " ".join(rng.choices(self.words, k=rng.randint(1, 6)))
        if field_type in NUMBER_TYPES:
            return rng.randint(1, 100) if field_type in ("byte", "short", "integer") else rng.randint(1, 3000)
        if field_type == "date":
            date = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=rng.randint(0, 9000))
            return format_date(int(date.timestamp() * 1000), field.format)
        if field_type.endswith("_vector"):
            return [round(rng.gauss(0, 1), 3) for _ in range(field.dimensions)]
        if field_type == "geo_point":
            return {"lat": round(rng.uniform(50, 53), 4), "lon": round(rng.uniform(4, 14), 4)}
        return rng.random() < 0.7 if field_type == "boolean" else " ".join(rng.choices(self.words, k=rng.randint(1, 2)))


def _set_value(document, path, value):
    *parents, key = path.split(".")
    for parent in parents:
        document = document.setdefault(parent, {})
    document[key] = value
