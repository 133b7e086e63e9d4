"""Every example in the README and the manual runs. The blocks of a page share a folder and a namespace."""

import re
import shlex
from pathlib import Path

import pytest

import sepset as ss

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, sepset, examples, monkeypatch):
    monkeypatch.setattr("socketserver.BaseServer.serve_forever", lambda server: None)
    monkeypatch.setattr("webbrowser.open", lambda address: None)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "example"}
    Path("examples").symlink_to(examples)
    for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text):
        if language == "python":
            exec(code, namespace)
        elif language == "toml":
            Path("example.toml").write_text(code, encoding="utf-8")
            assert ss.load("example.toml").kind in code
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                program, *words = shlex.split(line, comments=True)
                outcome = sepset(words)
                assert (program, outcome.status) == ("sepset", 0), outcome.err
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
