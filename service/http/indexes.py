"""Routes that create, describe and configure an index."""

from contextlib import nullcontext, suppress

from starlette.responses import Response

from ...common import InvalidRequest, NotFound
from ...index.documents.dynamic_mapping import merge_dicts_recursively
from ...index.schema import flatten_settings, nest_settings, parse_index_settings, to_text
from ...query import IndexInfo, Json
from .endpoint import (
    ACKNOWLEDGED,
    SINGLE_SHARD_SUMMARY,
    Request,
    build_json_response,
    reject_unknown_names,
    require_object,
)


def create_index(request: Request) -> Json:
    request.engine.create_index(request.index, request.parse_json())
    return {"acknowledged": True, "shards_acknowledged": True, "index": request.index}


def describe_index(request: Request) -> Json:
    info = request.engine.describe_index(request.index)
    return {info.name: {"aliases": {alias: {} for alias in info.aliases}, **_format_definition(info)}}


def drop_index(request: Request) -> Json:
    with suppress(NotFound) if request.parse_flag("ignore_unavailable") else nullcontext():
        request.engine.drop_index(request.index)
    return ACKNOWLEDGED


def list_indexes(request: Request) -> Response:
    request.check_json_format()
    rows = {
        info.name: {"health": request.engine.get_index(info.name).health, "status": "open"}
        | {"index": info.name, "docs.count": str(info.documents), "store.size": f"{info.disk_bytes}b"}
        for info in request.engine.list_indexes()
    }
    failing_names = request.admission.index_failures.keys()
    if request.call and request.call.scope:
        failing_names &= request.engine.index_manager.list_index_names()
    for name in failing_names:
        unopened_row = {"status": "open", "index": name, "docs.count": None, "store.size": None}
        rows[name] = rows.get(name, unopened_row) | {"health": "red"}
    return build_json_response([rows[name] for name in sorted(rows)])


def refresh_index(request: Request) -> Json:
    """Writes are durable and visible at once, and merges are automatic, so this only reports a missing index."""
    if "index" in request.path_parameters:
        request.engine.describe_index(request.index)
    return {"_shards": SINGLE_SHARD_SUMMARY}


def get_mapping(request: Request) -> Json:
    info = request.engine.describe_index(request.index)
    return {info.name: {"mappings": _format_definition(info)["mappings"]}}


def put_mapping(request: Request) -> Json:
    request.engine.put_mapping(request.index, request.parse_json())
    return ACKNOWLEDGED


def get_settings(request: Request) -> Json:
    info = request.engine.describe_index(request.index)
    return {info.name: {"settings": _format_definition(info)["settings"]}}


def put_settings(request: Request) -> Json:
    """Loading scripts switch refreshes and replicas off and on again, which changes nothing here."""
    body = request.parse_json()
    settings = require_object(body.get("settings", body) if len(body) == 1 else body, "[settings]")
    names = [*require_object(settings.pop("index", {}), "[index]"), *(name.removeprefix("index.") for name in settings)]
    reject_unknown_names(names, ("refresh_interval", "number_of_replicas"), "only a reindex can change the setting")
    request.engine.describe_index(request.index)
    return ACKNOWLEDGED


def set_defaults(request: Request) -> Json:
    request.engine.set_defaults(request.index, request.parse_json())
    return ACKNOWLEDGED


def get_synonyms(request: Request) -> Json:
    return {"synonyms": request.engine.describe_index(request.index).synonyms.splitlines()}


def set_synonyms(request: Request) -> Json:
    rules = request.parse_json(["synonyms"]).get("synonyms")
    if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
        raise InvalidRequest('[synonyms] must be a list of rules, such as ["sofa, couch", "tv => television"]')
    request.engine.set_synonyms(request.index, "\n".join(rules))
    return ACKNOWLEDGED


def list_profiles(request: Request) -> Json:
    info = request.engine.describe_index(request.index)
    return {"profiles": info.profiles, "default": info.default_profile}


def get_profile(request: Request) -> Json:
    name, profiles = request.path_parameters["name"], request.engine.describe_index(request.index).profiles
    if name not in profiles:
        raise NotFound(f"the index [{request.index}] has no ranking profile [{name}]")
    return profiles[name]


def save_profile(request: Request) -> Json:
    profile = request.parse_json(relaxed=True)
    request.engine.save_profile(
        request.index, request.path_parameters["name"], profile, default=request.parse_flag("default")
    )
    return ACKNOWLEDGED


def delete_profile(request: Request) -> Json:
    request.engine.delete_profile(request.index, request.path_parameters["name"])
    return ACKNOWLEDGED


def _format_definition(info: IndexInfo) -> Json:
    definition = info.definition
    mappings, settings = definition.get("mappings", {}), definition.get("settings", {})
    return definition | {"mappings": _expand_dotted_names(mappings), "settings": _format_settings(settings)}


def _format_settings(settings: Json) -> Json:
    """Elasticsearch nests settings under `index`, writes values as strings, and always reports the two counts."""
    parsed = parse_index_settings(settings)
    counts = {"number_of_shards": parsed.number_of_shards, "number_of_replicas": parsed.number_of_replicas}
    values = {
        name: list(map(to_text, value)) if isinstance(value, list) else to_text(value)
        for name, value in (flatten_settings(settings) | counts).items()
    }
    # `knn.algo_param.ef_search` cannot be nested under `knn`, which has a value of its own.
    dotted = {name: value for name, value in values.items() if "." in name and name.partition(".")[0] in values}
    return {"index": nest_settings({name: value for name, value in values.items() if name not in dotted}) | dotted}


def _expand_dotted_names(mapping: Json) -> Json:
    """Elasticsearch reports the field `a.b` as the property `b` of the object `a`."""
    if "properties" not in mapping:
        return mapping
    properties: Json = {}
    for name, field in mapping["properties"].items():
        parent, _, rest = name.partition(".")
        expanded = _expand_dotted_names({"properties": {rest: field}} if rest else field)
        properties = merge_dicts_recursively(properties, {parent: expanded})
    return mapping | {"properties": properties}
