"""The commands that change how an index ranks: synonyms and ranking profiles."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ...common import InvalidRequest, NotFound, format_suggestion
from .options import (
    DEFAULT_DATA_DIRECTORY,
    DataOption,
    IndexNameArgument,
    JsonOption,
    make_file_argument,
    open_engine,
    read_object,
)
from .terminal import create_table, get_console, print_json, print_line, print_result, sanitize_text

ProfileName = Annotated[str, typer.Argument(metavar="PROFILE", help="The ranking profile.")]

profile_app = typer.Typer(help="Save, list and delete ranking profiles, and choose the default.")


def manage_synonyms(
    name: IndexNameArgument,
    file: Annotated[Path | None, make_file_argument("Rules in Solr's format, which replace the current ones.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove all synonyms.")] = False,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Show an index's synonyms, or replace them."""
    if file and clear:
        raise InvalidRequest("give either FILE or --clear")
    try:
        rules = file.read_text(encoding="utf-8-sig") if file else "" if clear else None
    except UnicodeDecodeError as error:
        raise InvalidRequest(f"{file}: byte {error.start} is not UTF-8") from None
    with open_engine(data, writable=rules is not None) as engine:
        if rules is not None:
            engine.set_synonyms(name, rules)
        lines = engine.describe_index(name).synonyms.splitlines()
    if as_json or rules is not None:
        print_result(as_json, {"synonyms": lines}, f"{'Cleared' if clear else 'Saved'} the synonyms of {name}.")
    else:
        for line in lines:
            print_line(line)


@profile_app.command("save")
def save_profile(
    name: IndexNameArgument,
    profile_name: ProfileName,
    file: Annotated[Path, make_file_argument("JSON with any of hybrid, alpha_by_kind, rules and curations.")],
    default: Annotated[bool, typer.Option("--default", help="Apply it to searches that name no profile.")] = False,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Save a ranking profile with an index."""
    content = read_object(file)
    with open_engine(data, writable=True) as engine:
        engine.save_profile(name, profile_name, content, default=default)
    print_result(as_json, {"saved": profile_name}, f"Saved the profile {profile_name}.")


@profile_app.command("list")
def list_profiles(
    name: IndexNameArgument, data: DataOption = DEFAULT_DATA_DIRECTORY, as_json: JsonOption = False
) -> None:
    """Show an index's ranking profiles."""
    with open_engine(data) as engine:
        info = engine.describe_index(name)
    if as_json:
        return print_json({"profiles": info.profiles, "default": info.default_profile})
    table = create_table("profile", "content")
    for profile_name, content in info.profiles.items():
        label = f"{profile_name} (default)" if profile_name == info.default_profile else profile_name
        trained = {key: "..." for key in ("ranker", "query_adapter") if content.get(key)}
        table.add_row(sanitize_text(label), sanitize_text(json.dumps(content | trained, ensure_ascii=False)))
    return get_console().print(table if info.profiles else f"{name} has no ranking profiles.")


@profile_app.command("delete")
def delete_profile(
    name: IndexNameArgument,
    profile_name: ProfileName,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Delete a ranking profile."""
    with open_engine(data, writable=True) as engine:
        engine.delete_profile(name, profile_name)
    print_result(as_json, {"deleted": profile_name}, f"Deleted the profile {profile_name}.")


@profile_app.command("default")
def set_default_profile(
    name: IndexNameArgument,
    profile_name: ProfileName,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Apply a saved profile to searches that name none."""
    with open_engine(data, writable=True) as engine:
        profiles = engine.describe_index(name).profiles
        if profile_name not in profiles:
            hint = format_suggestion(profile_name, profiles)
            raise NotFound(f"the index [{name}] has no ranking profile [{profile_name}]{hint}")
        engine.save_profile(name, profile_name, profiles[profile_name], default=True)
    print_result(as_json, {"default": profile_name}, f"{profile_name} is now the default profile of {name}.")
