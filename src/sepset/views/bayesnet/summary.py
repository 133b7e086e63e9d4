"""A network's structure, the cost of querying it, and its tables."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, product
from typing import Any

from sepset.core.names import Name, counted, listed
from sepset.models.bayesnet.learning.recipe import CLASSIFIERS
from sepset.models.bayesnet.model import BayesNet
from sepset.views import report
from sepset.views.document import GAP, Document, Heading, Table, probabilities, rows_table
from sepset.views.factored.summary import cost, shown_name

_SMALL = 12  # The most variables for which everything is written out.
_ROWS = 64


def facts(net: BayesNet) -> dict[str, Any]:
    log_joint = math.log10(net.joint_parameters + 1)
    return {"edges": net.edges, "free_parameters": net.free_parameters, "log10_joint_cells": log_joint} | cost(net)[1]


def summary(net: BayesNet) -> Document:
    size, joint = len(net.variables), net.joint_parameters
    name = f" {net.name!r}" if net.name else ""
    title = f"Bayesian network{name} with {counted(size, 'variable')} and {counted(len(net.edges), 'edge')}"
    full = f"{joint:,}" if joint < 1e12 else f"about 10^{math.log10(joint):.0f}"
    document = Document().add(Heading(title), *report.describe(net.report, "row"))
    document.add(
        f"It has {counted(net.free_parameters, 'free parameter')}; the full joint table would have {full}.",
        *cost(net)[0],
    )
    cpts = list(net.cpts.values())
    document.extend(_structure(net))
    columns = [
        [shown_name(net, v) for v in range(size)],
        [_plain(cpt.parents) for cpt in cpts],
        [_plain(cpt.states) for cpt in cpts],
    ]
    if size > _SMALL:
        document.add(rows_table("Variables", ["", "parents", "states"], columns, 100))
        return document.add("`sepset show MODEL --table VARIABLE` prints a table.")
    document.add(Heading("Factorisation"), net.factorization()).extend(table(net, name) for name in net.variables)
    independences = net.independences()
    if net.learned or not independences:
        return document
    return document.add(Heading("Independences"), *map(str, independences))


def _structure(net: BayesNet) -> Iterator[str | Table]:
    """How the graph was found, and how far to trust each edge."""
    if (learned := net.learned) is None or learned.score is None or learned.recipe.method in CLASSIFIERS:
        return
    recipe = learned.recipe
    yield f"The structure was found by {recipe.method}; its {recipe.score.upper()} score is {learned.score:.2f}."
    if learned.undirected:
        yield f"The data cannot tell the direction of {counted(len(learned.undirected), 'edge')}, shown as --."
    columns: dict[str, Any] = {
        "edge": [f"{a} {'--' if (a, b) in learned.undirected else '->'} {b}" for a, b in net.edges]
    }
    if learned.recipe.bootstrap:
        columns[f"share of {learned.recipe.bootstrap:,} resamples"] = probabilities(
            learned.strength(*e) for e in net.edges
        )
    if net.edges:
        yield rows_table("", list(columns), list(columns.values()), 100)


def _plain(names: Sequence[Name]) -> str:
    return ", ".join(map(str, names[:6])) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def table(net: BayesNet, variable: Name, most: int | None = _ROWS) -> Table:
    cpt = net.cpts[net.variables.names[net.variables.position(variable)]]
    keys, laws = (
        product(*(map(str, net.cpts[parent].states) for parent in cpt.parents)),
        cpt.table.reshape(-1, len(cpt.states)),
    )
    rows: list[list[object]] = [
        [*(key or [""]), *probabilities(law)] for key, law in islice(zip(keys, laws, strict=True), most)
    ]
    rows += [[GAP] * len(rows[0])] * (len(rows) < len(laws))
    return Table(cpt.term, [*(cpt.parents or [""]), *cpt.states], rows)


def arrows(net: BayesNet, path: Sequence[Name]) -> str:
    """Such as "a -> b <- c"."""
    if net.kind == "mrf":
        return " - ".join(map(str, path))
    return str(path[0]) + "".join(f" {'->' if a in net.cpts[b].parents else '<-'} {b}" for a, b in pairwise(path))


def independence(net: BayesNet, a: list[str], b: list[str], given: list[str]) -> tuple[str, dict[str, Any]]:
    path = net.open_path(a, b, given)
    both, condition = f"{listed(a)} and {listed(b)}", f" given {listed(given)}" if given else ""
    if path is None:
        return f"{both} are independent{condition}: every path between them is blocked.", {
            "separated": True,
            "path": None,
        }
    return f"{both} may be dependent{condition}. An open path is {arrows(net, path)}.", {
        "separated": False,
        "path": path,
    }
