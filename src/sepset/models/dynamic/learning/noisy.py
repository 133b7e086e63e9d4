"""The refit of a dynamic network with noisy nodes. Each is unfolded into its hidden effects, and stays noisy."""

from collections.abc import Mapping
from dataclasses import replace

from sepset.core import names
from sepset.core.names import Name, listed
from sepset.learning.em import EM
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning.recipe import Refitted
from sepset.models.bayesnet.noisy.effects import Unfolding, gathered
from sepset.models.dynamic.engine import Observations
from sepset.models.dynamic.helpers import WithHelpers
from sepset.models.dynamic.learning.parameters import SliceFit, learn_parameters
from sepset.models.dynamic.numeric.freezing import Freeze, frozen_parts
from sepset.models.dynamic.slices import Family, Node, Role, Slices

_MOST_SHARED_CAUSES = 4  # The helpers of a shared node are carried through every step.


def learn_noisy(slices: Slices, data: Observations, options: Refitted, em: EM, freeze: Freeze) -> SliceFit:
    """What `learn_parameters` gives for a refit."""
    unfolding = Unfolding(slices.variables.names)

    tabulated: list[Family] = []

    def unfold(family: Family) -> list[CPT]:
        if not isinstance(family.node, CPT) or family.node.noisy is None:
            return []
        if family.role is Role.SHARED and len(family.parents) > _MOST_SHARED_CAUSES:
            tabulated.append(family)
            return []
        effects, links = unfolding.unfold(family.node)
        return [*effects, *links]

    unfolded = WithHelpers(slices, unfold)
    is_frozen = [part.is_whole for part in frozen_parts(slices, freeze)]
    held = [
        name
        for family, stays in zip(slices.families, is_frozen, strict=True)
        if stays
        for name in unfolded.helpers.get(family, ())
    ]
    learned = learn_parameters([unfolded.slices], unfolded.observations(data), options, em, _freezing(freeze, held))

    nodes: dict[int, Node] = {}
    parameters = learned.report.parameters or 0
    for place, family in enumerate(slices.families):
        own = _node_at(learned.slices, family.node.name, family)
        if family in unfolded.helpers and isinstance(family.node, CPT):
            effects = [_node_at(learned.slices, name, family) for name in unfolded.helpers[family]]
            own = family.node if is_frozen[place] else gathered(family.node, effects[: len(family.parents) + 1])
        nodes[place] = own
    own_slices = slices.with_nodes(nodes)
    parameters += _table_parameters(own_slices, freeze) - _table_parameters(learned.slices, _freezing(freeze, held))

    hidden = [
        name
        for v, name in enumerate(slices.variables.names)
        if v not in slices.numeric and (data.codes[:, v] < 0).all()
    ]
    notes = [f"with no values, and so hidden: {listed(hidden)}"] if hidden else []
    changed = [family.node.name for family in tabulated if not is_frozen[slices.families.index(family)]]
    if changed:
        notes.append(f"these shared noisy nodes were learned as full tables; freeze one to keep it: {listed(changed)}")
    notes += unfolding.own_notes(learned.report.notes)
    return learned._replace(
        slices=own_slices, report=replace(learned.report, notes=tuple(notes), parameters=parameters)
    )


def _freezing(freeze: Freeze, helpers: list[Name]) -> Freeze:
    """A user's `freeze`, and these helpers too."""
    if isinstance(freeze, Mapping):
        return {**freeze, **dict.fromkeys(helpers, "all")}
    return [*names.one_or_many(freeze), *helpers]


def _node_at(slices: Slices, name: Name, family: Family) -> Node:
    """A variable's node at the first step of a family."""
    return slices.families_at(min(family.start, slices.order))[slices.variables.position(name)].node


def _table_parameters(slices: Slices, freeze: Freeze) -> int:
    """The free parameters of the tables that are not frozen."""
    families = zip(slices.families, frozen_parts(slices, freeze), strict=True)
    return sum(
        family.node.free_parameters for family, part in families if isinstance(family.node, CPT) and not part.is_whole
    )
