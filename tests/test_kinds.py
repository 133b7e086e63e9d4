"""The registry of kinds of model."""

import pytest

from sepset import kinds


@pytest.mark.parametrize("kind", kinds.KINDS, ids=lambda kind: kind.name)
def test_an_entry_names_code_that_exists(kind):
    for reference in filter(None, [kind.model, *kind.relatives]):
        model_class = kinds.resolve(reference)
        assert f"{model_class.__module__}:{model_class.__qualname__}" == reference
        assert getattr(model_class, "kind", kind.name) == kind.name
    functions = [kind.explanation, kind.page, kind.sequence_reader, kind.typed_reader, *kind.fit_commands.values()]
    for reference in filter(None, functions):
        assert callable(kinds.resolve(reference))
    modules = [(kind.schema, ["RECORD", "read", "write"]), (kind.summary, ["summary"]), (kind.plots, ["plot"])]
    for reference, members in modules:
        if reference is not None:
            assert set(members) <= set(dir(kinds.resolve(reference)))


@pytest.mark.parametrize("file_format", kinds.FILE_FORMATS, ids=lambda file_format: file_format.extensions[0])
def test_a_file_format_names_code_and_kinds_that_exist(file_format):
    assert {"NAME", "VARIABLES", "STATES", "read", "write"} <= set(dir(kinds.resolve(file_format.module)))
    for name in file_format.holds:
        assert file_format in kinds.named(name).file_formats
