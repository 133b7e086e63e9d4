from sepset.core.jit import cache


def stamp_of(path):
    cache.source_stamp.cache_clear()
    cache._digest_and_imports.cache_clear()
    return cache.source_stamp(path)


def test_a_stamp_follows_imports_at_any_remove_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SITE", tmp_path)
    package = tmp_path / "sepset"
    (package / "inner").mkdir(parents=True)
    (package / "top.py").write_text("from sepset.middle import helper\n")
    (package / "middle.py").write_text("from sepset.inner import (\n    SIZE,\n    bottom,\n)\n")
    for name in ("__init__", "bottom", "unrelated"):
        (package / "inner" / f"{name}.py").write_text(f"# {name}\n")

    stamps = [stamp_of(package / "top.py")]
    for name in ("unrelated", "bottom", "__init__"):
        (package / "inner" / f"{name}.py").write_text(f"# {name}, edited\n")
        stamps.append(stamp_of(package / "top.py"))
    assert stamps[0] == stamps[1]
    assert len(set(stamps[1:])) == 3
