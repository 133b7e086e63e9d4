"""The working as LaTeX: it compiles, with every letter of every name, and nothing runs off the page."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import sepset as ss
from sepset.views.explain.parts import formula

MARKS = [r"\input{x} $&%#_^~", '<b>*a*|[b](c)` "q" it\'s']


def working_with(states):
    uniform = np.full((len(states), len(states)), 1 / len(states))
    return ss.explain(ss.HMM(uniform[0], uniform, ss.Categorical(uniform, states), states), states[:2])


def compiled(working, program, folder):
    """The log of a run that had no error."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    working.save(folder / "w.tex")
    done = subprocess.run([program, "-halt-on-error", "-no-shell-escape", "w.tex"], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stdout[-800:]
    return (folder / "w.log").read_text(errors="replace")


def test_the_examples_compile(examples, tmp_path):
    subjects = [(ss.load(examples / name), None) for name in ("season.toml", "voters.toml", "pump-repair.toml")]
    subjects += [
        (ss.read_edges(examples / "four-pages.txt"), None),
        (ss.CRF.from_weights("PQ", {("u_1", "P"): 1}), [["u_1"], []]),
        (ss.HMM([0.5, 0.5], np.full((2, 2), 0.5), ss.Gaussian([0, 9], 0.1), MARKS), [0.5, 9]),
    ]
    for subject in subjects:
        assert "Overfull" not in compiled(ss.explain(*subject), "pdflatex", tmp_path)


def test_marks_and_western_letters_need_only_pdflatex(tmp_path):
    compiled(working_with([*MARKS, "é ß ð «ñ» ° ± €", "≥60 \u2013 α"]), "pdflatex", tmp_path)


@pytest.mark.parametrize("states", [["θ", "да", "żółć"], ["晴天", "あめ", "θ"]])
def test_no_letter_of_another_script_is_lost(states, tmp_path):
    working = working_with(states)
    assert "Compile with xelatex" in working.latex()
    assert "Missing character" not in compiled(working, "xelatex", tmp_path)


def test_a_wide_table_is_set_in_pieces_that_fit(tmp_path):
    states = [f"a rather long name {state}" for state in range(12)]
    working = ss.explain(ss.MarkovChain(np.random.default_rng(0).dirichlet(np.ones(12), 12), states))
    first_table = working.latex().split(r"\subsection*")[1]
    headers = re.findall(r"^ & (.*) \\\\ \\hline", first_table, re.MULTILINE)
    assert len(headers) > 1
    assert " & ".join(headers) == " & ".join(states)
    assert "Overfull" not in compiled(working, "pdflatex", tmp_path)


def test_a_divisor_with_a_power_of_ten_is_in_brackets():
    quotient = formula("# / #", 0.5, 2e-7)
    assert quotient.latex() == r"0.5 / (2\cdot 10^{-7})"
    assert quotient.text() == "0.5 / 2e-07"
