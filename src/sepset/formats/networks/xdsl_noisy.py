"""Noisy-MAX nodes in XDSL, which stay factored both ways.

    <noisymax id="wet">
      <state id="yes"/> <state id="no"/> <parents>rain</parents>
      <strengths>1 0</strengths> <parameters>0.8 0.2 0 1 0.01 0.99</parameters>
    </noisymax>

`parameters` has a row for each state of each parent, in the order of `strengths`, and then one for the leak. GeNIe
fixes two things that a node here leaves free. The states run from the highest down, so a node whose states run up is
written turned round, with a property by which it is turned back. And each parent's last row has no effect.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING, TypeVar
from xml.etree.ElementTree import Element

import numpy as np

from sepset.core.arrays import Floats, frozen
from sepset.core.errors import InputError
from sepset.core.names import Name, check_names, unknown
from sepset.formats.networks.draft import NetworkDraft
from sepset.formats.networks.genie import TURNED
from sepset.formats.networks.markup import listed_in
from sepset.formats.networks.text import parse_numbers, spell_numbers
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.model import BayesNet
from sepset.models.bayesnet.noisy_max import NoisyMax

if TYPE_CHECKING:
    from sepset.models.influence.model import InfluenceDiagram

TAG = "noisymax"

_Model = TypeVar("_Model", bound="BayesNet | InfluenceDiagram")
_ROUNDING = 1e-12


def read(draft: NetworkDraft, name: str, parents: list[str], node: Element) -> CPT:
    """The node of a `noisymax` element."""
    for parent in check_names(parents, len(parents), "parent"):
        if parent not in draft.states:
            raise InputError(unknown(parent, list(draft.states), "variable"))
    states = draft.states[name]
    sizes = [len(draft.states[parent]) for parent in parents]
    strengths = parse_numbers(listed_in(node, "strengths"))
    parameters = parse_numbers(listed_in(node, "parameters"))
    parent_ends = np.cumsum(sizes, dtype=int)
    orders = np.split(strengths, parent_ends)[:-1]
    are_permutations = all(sorted(order) == list(range(len(order))) for order in orders)
    if len(strengths) != sum(sizes) or not are_permutations:
        raise InputError("strengths must list the states of each parent, by number")
    needed = (len(strengths) + 1) * len(states)
    if len(parameters) != needed:
        raise InputError(f"there must be {needed} parameters")

    *effects, leak = np.split(parameters.reshape(-1, len(states)), parent_ends)
    in_order = [rows[np.argsort(order)] for rows, order in zip(effects, orders, strict=True)]
    checked = CPT.noisy_max(name, states, dict(zip(parents, in_order, strict=True)), leak[0])
    assert checked.noisy is not None
    noisy = NoisyMax(checked.noisy.rows, sizes, descending=True)
    return CPT.of_noisy(name, states, noisy, checked.parents, draft.labels.get(name))


def parameter_lines(noisy: NoisyMax) -> list[str] | None:
    """The strengths and parameters of a node whose states run down; None if GeNIe's form cannot hold it."""
    leak = noisy.leak
    strengths: list[int] = []
    rows = []
    for effect in noisy.effects:
        split = _apart_from_least(effect[:, ::-1])
        if split is None:
            return None
        least, beyond = split
        leak = (
            NoisyMax.of([effect[least, None]], leak, descending=True).table()[0] if effect[least, :-1].any() else leak
        )
        order = [*(state for state in range(len(effect)) if state != least), least]
        strengths += order
        rows.append(beyond[order, ::-1])
    return [
        f"      <strengths>{' '.join(map(str, strengths))}</strengths>",
        f"      <parameters>{spell_numbers(np.vstack([*rows, leak]))}</parameters>",
    ]


def _apart_from_least(effect: Floats) -> tuple[int, Floats] | None:
    """A parent's state with the least effect, which the leak can take over; and what each state adds to that.

    The columns run from lowest to highest. There is no result if some state's effect is not that one's and more.
    """
    least = int(np.lexsort(effect[:, 1:].T)[0]) if effect.shape[1] > 1 else 0
    base = effect[least]
    if not base[1:].any():
        return least, effect
    at_most = np.cumsum(base)
    beyond = np.zeros(effect.shape)
    for k in np.flatnonzero(at_most):  # P(max = k) = P(beyond = k) P(base <= k) + P(beyond < k) P(base = k)
        beyond[:, k] = (effect[:, k] - beyond.sum(axis=1) * base[k]) / at_most[k]
    if beyond.min() < -_ROUNDING or np.abs(beyond.sum(axis=1) - 1).max() > _ROUNDING:
        return None
    beyond[least] = np.eye(len(base))[0]
    return least, beyond.clip(0, 1)


def needs_turning(model: "BayesNet | InfluenceDiagram") -> set[Name]:
    """The noisy nodes whose states run up."""
    return {name for name, cpt in model.cpts.items() if cpt.noisy is not None and not cpt.noisy.descending}


def were_turned(nodes: Element) -> set[Name]:
    """The nodes that were written with their states turned round."""
    if next(nodes.iter("property"), None) is None:  # This is far quicker than a search by a path.
        return set()
    return {node.get("id", "") for node in nodes.iterfind(f"*/property[@id='{TURNED}']/..") if node.tag in (TAG, "cpt")}


def turned(model: _Model, variables: Collection[Name]) -> _Model:
    """The same distribution, with the states of these chance variables in the reverse order."""
    if not variables:
        return model
    if isinstance(model, BayesNet):
        cpts = [turned_cpt(cpt, variables) for cpt in model.cpts.values()]
        return type(model)(cpts, name=model.name, annotations=model.annotations)

    from sepset.models.influence.nodes import Utility  # A plain network need not import it.

    nodes = dict(model.nodes) | {name: turned_cpt(cpt, variables) for name, cpt in model.cpts.items()}
    for name, utility in model.utilities.items():
        axes = tuple(axis for axis, parent in enumerate(utility.parents) if parent in variables)
        nodes[name] = Utility(name, np.flip(utility.table, axes), utility.parents, label=utility.label)
    return type(model)(list(nodes.values()), model.name, annotations=model.annotations)


def turned_cpt(cpt: CPT, variables: Collection[Name]) -> CPT:
    """One node, with the states of these variables in the reverse order."""
    *parent_steps, step = (-1 if name in variables else 1 for name in (*cpt.parents, cpt.name))
    states = cpt.states[::step]
    if cpt.noisy is None:
        table = cpt.table[tuple(slice(None, None, each) for each in (*parent_steps, step))]
        return CPT.of_checked(cpt.name, states, frozen(np.ascontiguousarray(table)), cpt.parents, cpt.label)
    effects = [effect[::each, ::step] for effect, each in zip(cpt.noisy.effects, parent_steps, strict=True)]
    noisy = NoisyMax.of(effects, cpt.noisy.leak[::step], descending=cpt.noisy.descending != (step < 0))
    return CPT.of_noisy(cpt.name, states, noisy, cpt.parents, cpt.label)
