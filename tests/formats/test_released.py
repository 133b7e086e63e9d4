"""Files that a release saved, and the answers that it gave with them. They are never edited or made again: a new
format, or a release that adds keys, gets a new folder."""

import json
import tomllib
from functools import cache
from pathlib import Path

import pytest
from each_kind import MAKERS, answers, made
from pytest import approx

import sepset as ss
from sepset import kinds
from sepset.formats.stored.common import FORMAT, Record

RELEASED = Path(__file__).with_name("released")
FILES = sorted(path for path in RELEASED.glob("*/*") if path.name != "answers.json")


def holds(whole, part):
    """Whether all of one JSON value is in another, which may have more keys and a later format."""
    if isinstance(part, dict):
        keys = part.keys() - {"format"}
        return all(key in whole and holds(whole[key], part[key]) for key in keys)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_opens_whole_and_answers_as_it_did(path, tmp_path):
    wanted = json.loads(path.with_name("answers.json").read_text("utf-8"))[path.name]
    model = ss.load(path)
    numbers, names = answers(model)
    assert (numbers, list(names)) == (approx(wanted["numbers"], rel=1e-9), wanted["names"])
    if path.suffix == ".json":
        ss.save(model, tmp_path / "again.json")
        saved_again = json.loads((tmp_path / "again.json").read_bytes())
        assert holds(saved_again, json.loads(path.read_bytes()))


def test_every_kind_has_a_file_in_this_format():
    current = [path for path in FILES if path.parent.name == f"format-{FORMAT}"]
    assert {ss.load(path).kind for path in current} == {kind.name for kind in kinds.stored()}


def keys_in(value, above):
    """The path of each key in a JSON value."""
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, above)}
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in ((*above, name), *keys_in(item, (*above, name)))}
    return set()


@cache
def released_keys():
    stored = [json.loads(path.read_bytes()) for path in FILES if path.suffix == ".json"]
    return {key for fields in stored for key in keys_in(fields, (fields["kind"],))}


@pytest.mark.parametrize("name", MAKERS)
def test_every_key_that_is_saved_is_in_some_file(name, tmp_path):
    ss.save(made(name), tmp_path / "m.json")
    fields = json.loads((tmp_path / "m.json").read_bytes())
    assert not keys_in(fields, (fields["kind"],)) - released_keys()


def records_under(base):
    return [record for child in base.__subclasses__() for record in (child, *records_under(child))]


def test_every_key_of_every_schema_is_in_some_file():
    for kind in kinds.stored():
        kinds.resolve(kind.schema)
    typed = [tomllib.loads(path.read_text("utf-8")) for path in FILES if path.suffix == ".toml"]
    used = {key[-1] for key in released_keys() | keys_in(typed, ())}
    records = [record for record in records_under(Record) if record.__module__.startswith("sepset.formats.stored.")]
    assert not {(record, key) for record in records for key in record.__struct_encode_fields__ if key not in used}
