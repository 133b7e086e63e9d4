"""The UAI competition's format. Variables and states are numbers, and the last variable of a table changes fastest.
In a BAYES file, that one is the child."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats import files
from sepset.formats.networks import naming
from sepset.formats.networks.draft import numbers, spell
from sepset.models.bayesnet.cpt import CPT, check_size
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.results import Assignment, Marginals
from sepset.models.factored.variables import MAX_STATES
from sepset.models.mrf.factor import Factor
from sepset.models.mrf.model import MRF

NAME, VARIABLES, STATES = "UAI", naming.numbered, naming.numbered


class _Numbers:
    def __init__(self, text: str) -> None:
        self.values, self.at = numbers(text), 0

    def take(self, count: int, what: str) -> Floats:
        if self.at + count > len(self.values):
            raise InputError(f"the file ends within {what}; is it cut short?")
        self.at += count
        return self.values[self.at - count : self.at]

    def whole(self, count: int, what: str, least: int, most: float) -> list[int]:
        values = self.take(count, what).tolist()
        for value in values:
            if not (least <= value <= most and value.is_integer()):
                raise InputError(f"{what} holds {value:g}; it must be a whole number from {least} to {most:,.0f}")
        return list(map(int, values))


def _uncommented(text: str) -> str:
    return re.sub(r"#[^\n]*|(?m:^c\s[^\n]*)", "", text) if "#" in text or "c" in text else text


def read(data: bytes, encoding: str | None) -> Any:
    words = [*_uncommented(files.decode_text(data, encoding)).split(None, 1), "", ""]
    kind, rest = words[0], words[1]
    if kind.upper() not in ("BAYES", "MARKOV"):
        raise InputError(f"a UAI file opens with BAYES or MARKOV, not {kind[:20]!r}")
    found = _Numbers(rest)
    (size,) = found.whole(1, "the number of variables", 1, len(found.values))
    cardinalities = found.whole(size, "the list of cardinalities", 1, MAX_STATES)
    (count,) = found.whole(1, "the number of tables", 0, len(found.values))
    scopes, tables = [], []
    for factor in range(count):
        what = f"the scope of table {factor}"
        scopes.append(found.whole(found.whole(1, what, 0, size)[0], what, 0, size - 1))
    for factor, scope in enumerate(scopes):
        shape, (declared,) = [cardinalities[v] for v in scope], found.take(1, f"table {factor}")
        if declared != (cells := check_size(factor, shape)):
            raise InputError(f"table {factor} declares {declared:g} entries, but its variables {scope} make {cells:,}")
        tables.append(found.take(cells, f"table {factor}").reshape(shape))
    if found.at < len(found.values):
        raise InputError(f"{len(found.values) - found.at:,} numbers follow the last table")
    if kind.upper() == "BAYES":
        return _network(cardinalities, scopes, tables)
    return MRF({v: range(cardinality) for v, cardinality in enumerate(cardinalities)}, map(Factor, scopes, tables))


def _network(cardinalities: list[int], scopes: list[list[int]], tables: list[Floats]) -> BayesNet:
    children = [scope[-1] if scope else -1 for scope in scopes]
    if sorted(children) != list(range(len(cardinalities))):
        raise InputError("in a BAYES file, each variable must be the last of exactly one table's scope")
    cpts = {
        scope[-1]: CPT(
            scope[-1],
            range(cardinalities[scope[-1]]),
            table,
            scope[:-1],
            parent_states=[range(cardinalities[v]) for v in scope[:-1]],
        )
        for scope, table in zip(scopes, tables, strict=True)
    }
    return BayesNet(cpts[v] for v in range(len(cardinalities)))


def _values(factor: Factor) -> Floats:
    if factor.in_logs and (np.abs(factor.log_values[factor.log_values > -np.inf]) > 700).any():
        raise InputError(f"UAI holds plain values, and those of {factor} are past the range of a double; use .json")
    return factor.values


def write(model: BayesNet | MRF) -> str:
    scopes, kind = model.factor_graph.scopes, "MARKOV" if isinstance(model, MRF) else "BAYES"
    lines = [
        kind,
        str(len(scopes.cardinalities)),
        " ".join(map(str, scopes.cardinalities.tolist())),
        str(len(scopes.offsets)),
    ]
    lines += [
        " ".join(map(str, [len(scope), *scope]))
        for scope in (scopes.of(f).tolist() for f in range(len(scopes.offsets)))
    ]
    for table in map(_values, model.factors) if isinstance(model, MRF) else (cpt.table for cpt in model.cpts.values()):
        lines += ["", str(table.size), *map(spell, table.reshape(-1, table.shape[-1] if table.ndim else 1))]
    return "\n".join(lines) + "\n"


def load_evidence(path: files.FilePath, model: Any) -> dict[Name, Name]:
    """The findings in a UAI evidence file, by the names that `model` has for those numbers."""
    variables = model.variables
    with files.about(path):
        found = _Numbers(_uncommented(files.read_text(path)))
        words = found.whole(len(found.values), "the evidence", 0, 1e15)
        if len(words) % 2 == 0 and words[:1] == [1]:  # The older form opens with the number of cases.
            words = words[1:]
        if not words or len(words) != 2 * words[0] + 1:
            raise InputError("an evidence file holds one case: a count, and then that many pairs of variable and state")
        pairs = list(zip(words[1::2], words[2::2], strict=True))
        for v, state in pairs:
            if v >= len(variables) or state >= variables.cardinalities[v]:
                raise InputError(f"the model has no state {state} of variable {v}")
        if len(dict(pairs)) < len(set(pairs)):
            raise InputError("a variable is given two states")
    return {variables.names[v]: variables.states[v][state] for v, state in pairs}


def save_evidence(evidence: Mapping[Name, Name], model: Any, path: files.FilePath) -> None:
    """Write findings as a UAI evidence file."""
    pairs = sorted(
        (v := model.variables.position(name), model.variables.state(v, state)) for name, state in evidence.items()
    )
    with files.writing(path) as stream:
        stream.write(" ".join(map(str, [len(pairs), *np.ravel(pairs).tolist()])).encode() + b"\n")


def save_result(answer: Marginals | Assignment | float, path: files.FilePath) -> None:
    """Write the competition's MAR, MAP or PR file. The last holds log Z to base 10."""
    if isinstance(answer, float):
        text = f"PR\n{float(answer / np.log(10))!r}"
    elif isinstance(answer, Assignment):
        text = "MAP\n" + " ".join(map(str, [len(answer.indices), *answer.indices.tolist()]))
    else:
        laws = np.split(answer.probabilities, answer.model.variables.first_state[1:-1])
        text = f"MAR\n{len(laws)} " + " ".join(f"{len(law)} {spell(law)}" for law in laws)
    with files.writing(path) as stream:
        stream.write(text.encode() + b"\n")
