"""A dynamic network and its answers, in words and tables."""

from collections.abc import Iterator, Sequence

from sepset.core.names import Name, counted, listed
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.regressions import Node
from sepset.models.dynamic.checking import NumberScore, OneStepAhead, StateScore
from sepset.models.dynamic.model import DynamicNet
from sepset.models.dynamic.results import Forecast, Path, Posteriors
from sepset.models.dynamic.slices import Role, split_lag
from sepset.views import report
from sepset.views.bayesnet.summary import blocks_of
from sepset.views.document import MOST_COLUMNS, Block, Document, Heading, Table, probabilities, rows_table

_MOST_VARIABLES_IN_FULL = 12  # A larger network's nodes are not written out,
_MOST_ROWS_IN_FULL = 120  # and nor are those of one whose tables have more rows than this between them.
_MOST_TABLE_ROWS = 64
_MOST_LISTED = 100  # variables or edges
_MOST_STATES_NAMED = 6

_HEADINGS = {
    Role.SHARED: "Shared by all the steps",
    Role.REPEATING: "The repeating slice",
    Role.FIRST: "The first slice, where it differs",
    Role.LAST: "After the last step",
}

Subject = DynamicNet | Posteriors | Forecast | Path | OneStepAhead


def facts(subject: Subject) -> dict[str, object]:
    """What the JSON output has besides the network itself; or an answer's figures."""
    if isinstance(subject, DynamicNet):
        return {"edges": subject.edges, "free_parameters": _free_parameters(subject)}
    if isinstance(subject, OneStepAhead):
        scores = {str(name): score._asdict() for name, score in subject.scores.items()}
        return {"log_likelihood": subject.log_likelihood, "steps": subject.steps, "variables": scores}
    if isinstance(subject, Path):
        return {"log_score": subject.log_score, "log_posterior": subject.log_posterior}
    if isinstance(subject, Posteriors):
        return {"log_likelihood": subject.log_likelihood}
    return {"level": subject.level}


def summary(subject: Subject) -> Document:
    """A network's graph and nodes, or the two ends of an answer's table."""
    if isinstance(subject, DynamicNet):
        return _network(subject)
    if isinstance(subject, OneStepAhead):
        return _one_step_ahead(subject)
    notes: Sequence[str] = ()
    if isinstance(subject, Path):
        headline = f"The likeliest values of all the blanks together, with log P(path, data) = {subject.log_score:.4f}."
    elif isinstance(subject, Posteriors):
        given = "the steps up to it" if subject.method == "filter" else "its whole sequence"
        headline = f"Each step given {given}. Log-likelihood {subject.log_likelihood:.4f}."
        notes = getattr(subject, "notes", ())
    else:
        headline = f"A forecast of {counted(subject.steps, 'step')}; each interval covers {subject.level:.4g}."
        notes = subject.notes
    frame = subject.to_frame()
    shown = frame.get_columns()[:MOST_COLUMNS]
    document = Document().add(headline, rows_table("", [column.name for column in shown], shown))
    if frame.width > len(shown):
        document.add(f"`to_frame()` has {counted(frame.width - len(shown), 'more column')}.")
    return document.extend(report.notes(notes))


def _network(net: DynamicNet) -> Document:
    name = f" {net.name!r}" if net.name else ""
    between = sum(1 for parent, _ in net.edges if split_lag(parent)[1])
    size = f"{counted(len(net.variables), 'variable')} and {counted(len(net.edges), 'edge')}, {between:,} through time"
    document = Document().add(Heading(f"Dynamic Bayesian network{name} with {size}"))
    document.add(_variables_table(net))
    document.extend(report.describe(net.report))
    document.extend(report.criteria(net.report) or [f"It has {counted(_free_parameters(net), 'free parameter')}."])
    document.extend(report.notes(net.notes))
    document.extend(_learned_structure(net))

    families = net.slices.families
    rows = sum(_row_count(family.node) for family in families if isinstance(family.node, CPT))
    if len(net.variables) > _MOST_VARIABLES_IN_FULL or rows > _MOST_ROWS_IN_FULL:
        return document.add("`sepset show MODEL --table VARIABLE` prints a variable's nodes.")
    for role, heading in _HEADINGS.items():
        nodes = [family.node for family in families if family.role is role]
        if nodes:
            document.add(Heading(heading))
        for node in nodes:
            document.extend(_node(net, node, _MOST_TABLE_ROWS))
    return document


def _free_parameters(net: DynamicNet) -> int:
    return sum(family.node.free_parameters for family in net.slices.families)


def nodes_of(net: DynamicNet, variable: Name) -> Iterator[Block | str]:
    """All the nodes of one variable, in full."""
    position = net.variables.position(variable)
    for role, heading in _HEADINGS.items():
        for family in net.slices.families:
            if family.variable == position and family.role is role:
                yield Heading(heading)
                yield from _node(net, family.node, None)


def _node(net: DynamicNet, node: Node, most: int | None) -> Iterator[Block | str]:
    states = {parent: net.variables[split_lag(parent)[0]] for parent in node.parents}
    yield from blocks_of(node, states | {node.name: node.states}, most)


def _variables_table(net: DynamicNet) -> Table:
    nodes = [*net.slices.shared, *net.slices.repeating, *net.slices.last]
    roles = dict.fromkeys(net.shared, " (shared)") | dict.fromkeys(net.last, " (last)")
    names = [f"{node.name}{roles.get(node.name, '')}" for node in nodes]
    parents = [", ".join(map(str, node.parents)) for node in nodes]
    states = [_first_few(node.states) if node.states else "a number" for node in nodes]
    return rows_table("", ["", "parents", "states"], [names, parents, states], _MOST_LISTED)


def _first_few(states: Sequence[Name]) -> str:
    shown = ", ".join(map(str, states[:_MOST_STATES_NAMED]))
    left_out = len(states) - _MOST_STATES_NAMED
    return f"{shown} and {left_out} more" if left_out > 0 else shown


def _learned_structure(net: DynamicNet) -> Iterator[str | Table]:
    """How far to trust each edge that was searched for."""
    learned = net.learned
    if learned is None:
        return
    if learned.undirected:
        edges = listed([f"{parent} -- {child}" for parent, child in learned.undirected]).replace("'", "")
        yield f"The data cannot tell the direction of {edges}."
    if learned.strengths and net.edges:
        names = [f"{parent} -> {child}" for parent, child in net.edges]
        shares = probabilities(learned.strength(parent, child) for parent, child in net.edges)
        header = ["edge", f"share of {learned.recipe.bootstrap:,} resamples"]
        yield rows_table("", header, [names, shares], _MOST_LISTED)


def _one_step_ahead(result: OneStepAhead) -> Document:
    document = Document().add(Heading("Each step predicted from those before it"))
    size = counted(result.steps, "step")
    document.add(
        f"Log-likelihood {result.log_likelihood:.4f} on {size}: {result.log_likelihood / result.steps:.6g} a step."
    )
    for scores, fields in ((result.of_states, StateScore._fields), (result.of_numbers, NumberScore._fields)):
        if scores:
            header = ["", *(_TITLES[field].format(level=result.level) for field in fields)]
            document.add(Table("", header, [[name, *score] for name, score in scores.items()]))
    document.add("To repeat is to predict the last value that was seen.")
    return document.extend(report.notes(result.notes))


_TITLES = {
    "steps": "steps",
    "accuracy": "accuracy",
    "repeating_accuracy": "by repeating",
    "log_loss": "log loss",
    "rmse": "RMSE",
    "repeating_rmse": "by repeating",
    "coverage": "inside the {level:.0%} interval",
}


def _row_count(cpt: CPT) -> int:
    return int(cpt.table[..., 0].size) if cpt.noisy is None else cpt.noisy.free_rows
