"""A dynamic network over so many steps, as one Bayesian network."""

from collections.abc import Sequence

from sepset.core.errors import InputError, TooLarge
from sepset.core.names import Name
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.model import BayesNet
from sepset.models.bayesnet.regressions import Linear, Node, Softmax
from sepset.models.dynamic.slices import Family, Slices, earlier

MAX_NODES = 1_000_000


def unroll(slices: Slices, steps: int, name: str | None, present: int | None = None) -> BayesNet:
    """The network of so many steps, whose variables are named as `name_at` says."""
    count = len(slices.variables) + (steps - 1) * len(slices.repeating)
    if count > MAX_NODES:
        raise TooLarge(
            f"{steps:,} steps would make {count:,} nodes, and the limit is {MAX_NODES:,}; "
            "smooth, filter and decode need no unrolling"
        )
    at_start = slices.families_at(0)
    nodes = [_placed(slices, family, 0, present) for family in at_start[: slices.in_slice.start]]
    for step in range(steps):
        families = slices.families_at(min(step, slices.order))
        nodes += [_placed(slices, families[variable], step, present) for variable in slices.in_slice]
    nodes += [_placed(slices, family, steps - 1, present) for family in at_start[slices.in_slice.stop :]]

    taken: set[Name] = set()
    for node in nodes:
        if node.name in taken:
            raise InputError(f"two variables of the unrolled network would be named {node.name!r}; rename one")
        taken.add(node.name)
    return BayesNet(nodes, name=name, missing=slices.variables.missing)


def name_at(slices: Slices, variable: int, step: int, present: int | None = None) -> Name:
    """What the unrolled network calls a variable at a step. A shared or last variable keeps its name.

    "Rain" at step 3 is "Rain_3". If step 5 is the `present`, it is "Rain[t-2]", and at step 5 it is "Rain".
    """
    name = slices.variables.names[variable]
    if variable not in slices.in_slice:
        return name
    return f"{name}_{step}" if present is None else earlier(name, present - step)


def _placed(slices: Slices, family: Family, step: int, present: int | None) -> Node:
    parents = [name_at(slices, variable, step - lag, present) for variable, lag in family.parents]
    label = family.node.label
    if label and family.variable in slices.in_slice:
        label = f"{label} {step}" if present is None else str(earlier(label, present - step))
    return renamed(family.node, name_at(slices, family.variable, step, present), parents, label)


def renamed(node: Node, name: Name, parents: Sequence[Name], label: str | None) -> Node:
    """A node with the same parameters, under other names. `parents` are in the order of its own."""
    if isinstance(node, CPT):
        return node.renamed(name, tuple(parents), label)
    new_names = dict(zip(node.parents, parents, strict=True))
    slopes = {new_names[parent]: slope for parent, slope in node.slopes.items()}
    shifts = {new_names[parent]: shift for parent, shift in node.shifts.items()}
    given = [new_names[parent] for parent in node.given]
    if isinstance(node, Softmax):
        return Softmax(name, node.states, node.intercepts, slopes, given, shifts=shifts, label=label, bins=node.bins)
    return Linear(
        name, node.intercept, slopes, node.variance, given, shifts=shifts, label=label, seen_range=node.seen_range
    )
