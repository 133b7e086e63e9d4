"""XMLBIF. In version 0.3 the child changes fastest, and the first parent slowest. Version 0.2, whose tables are
called PROBABILITY, has the child slowest."""

from xml.etree.ElementTree import Element

from sepset.core.errors import InputError
from sepset.formats.networks import markup, naming
from sepset.formats.networks.draft import Draft, Rows, numbers, refuse_kind, spell
from sepset.formats.networks.markup import add, texts
from sepset.models.bayesnet.model import BayesNet

NAME, VARIABLES, STATES = "XMLBIF", naming.xml_text, naming.xml_text


def read(data: bytes, encoding: str | None) -> BayesNet:
    root = markup.parse(data, encoding)
    if root.tag == "smile":
        raise InputError("this is a GeNIe file; give it the extension .xdsl")
    if len(networks := list(root.iter("network"))) != 1:
        raise InputError(f"an XMLBIF file needs one NETWORK, and this has {len(networks)}")
    draft = Draft()
    draft.name = "".join(texts(networks[0], "name")) or None
    for variable in networks[0].iter("variable"):
        if not (name := "".join(texts(variable, "name"))):
            raise InputError("a VARIABLE has no NAME")
        for kind in map(str.lower, [variable.get("type", "nature"), *texts(variable, "type")]):
            if kind not in ("nature", "discrete", "chance"):
                raise refuse_kind(name, kind)
        draft.declare(name, texts(variable, "outcome", "value"))
        draft.labels[name] = "".join(text[8:] for text in texts(variable, "property") if text.startswith("label = "))
    for definition in networks[0]:
        if definition.tag in ("definition", "probability"):
            _define(draft, definition)
    return draft.network()


def _define(draft: Draft, definition: Element) -> None:
    child, parents = "".join(texts(definition, "for")), texts(definition, "given")
    rows = Rows(draft, child, parents)
    for part in definition:
        try:
            values = (
                numbers(" ".join(texts(part, "table")) or part.text or "")
                if part.tag in ("table", "default", "entry")
                else None
            )
        except InputError as error:
            raise InputError(f"in the table of {child!r}, {error}") from None
        if values is not None and part.tag == "table":
            rows.whole = draft.shaped(child, parents, values, child_first=definition.tag == "probability")
        elif values is not None and part.tag == "default":
            rows.default = rows.checked(values)
        elif values is not None:
            rows.add(texts(part, "value"), values)
    rows.finish()


def write(model: BayesNet) -> str:
    root = Element("BIF", VERSION="0.3")
    network = add(root, "NETWORK")
    add(network, "NAME", naming.xml_text(model.name or "unknown", 0))
    for name, cpt in model.cpts.items():
        add(variable := add(network, "VARIABLE", TYPE="nature"), "NAME", name)
        for state in cpt.states:
            add(variable, "OUTCOME", state)
        if cpt.label:
            add(variable, "PROPERTY", f"label = {naming.xml_text(cpt.label, 0)}")
    for name, cpt in model.cpts.items():
        add(definition := add(network, "DEFINITION"), "FOR", name)
        for parent in cpt.parents:
            add(definition, "GIVEN", parent)
        add(definition, "TABLE", spell(cpt.table))
    return markup.render(root)
