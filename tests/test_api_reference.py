"""docs/python.md has every public name, with the signatures and attributes that the code has."""

import inspect
import re
from annotationlib import Format
from pathlib import Path

import pytest
from msgspec import Struct

import alphafuse
from alphafuse import AsyncClient, Client, Engine

REFERENCE = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")
ROWS = [line.split("|")[1:-1] for line in REFERENCE.splitlines() if line.startswith("| `")]
# Public because the servers and the command line call them, but not part of the API.
INTERNAL_METHODS = {"get_index", "read_index", "read_query_log"}


def format_signature(name, function):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function, annotation_format=Format.STRING).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def list_method_signatures(owner):
    names = {name for name in dir(owner) if not name.startswith("_")} - INTERNAL_METHODS
    return {format_signature(name, getattr(owner, name)) for name in names if callable(getattr(owner, name))}


def is_subclass(value, *bases):
    return isinstance(value, type) and issubclass(value, bases)


def test_the_reference_has_exactly_the_public_names_and_signatures():
    expected = list_method_signatures(Engine)
    for name in alphafuse.__all__:
        value = getattr(alphafuse, name)
        expected.add(name if is_subclass(value, Exception, Struct) else format_signature(name, value))
    assert {entry for row in ROWS for entry in re.findall("`(.+?)`", row[0])} == expected


@pytest.mark.parametrize("client_class", [Client, AsyncClient])
def test_a_client_has_the_signatures_of_the_engine(client_class):
    assert list_method_signatures(client_class) == list_method_signatures(Engine) - {"warm_up()"}


def test_the_reference_has_the_attributes_of_each_type():
    for name_cell, attributes_cell, *_ in ROWS:
        if is_subclass(struct := getattr(alphafuse, name_cell.strip(" `"), None), Struct):
            properties = [name for name, value in vars(struct).items() if isinstance(value, property)]
            assert set(re.findall(r"`(\w+)`", attributes_cell)) == {*struct.__struct_fields__, *properties}
