"""The annotations of an XDSL file: its user properties, and the extension in which GeNIe keeps its drawing.

    <genie version="1.0" name="The title">
      <comment> of the network </comment>
      <node id="wet">
        <name> <interior> <outline> <font> <position> left top right bottom </position> <comment>
        <state id="yes"><comment> ... </comment></state> <barchart> <question> <link> <defcomment>
      </node>
      <submodel id="garden"> as a node up to its comment, then <window>, then what lies in it </submodel>
      <textbox> <caption> <font> <position> </textbox>
      <arccomment parent="rain" child="wet"> ... </arccomment>
    </genie>

GeNIe wants the parts in that order. Reading never fails: what makes no sense in a drawing is passed over.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats.networks import markup, naming
from sepset.formats.networks.layout import Box
from sepset.formats.networks.markup import attribute, prose
from sepset.formats.networks.text import whole_numbers
from sepset.models.bayesnet.annotations import BLANK, COLOUR, Annotation, Annotations, Font, Submodel, Total

TURNED = "sepset_states_reversed"  # a property of a noisy node, which is no annotation. See `xdsl_noisy`.

# GeNIe's own defaults. They are read as no choice, and written for none.

_FILL = "e5f6f7"
_OUTLINE = "000080"
_INK = "000000"
_TYPEFACE = "Arial"
_POINTS = 8

_NODE_EXTRAS = ("barchart", "question", "link", "defcomment")
_SUBMODEL_EXTRAS = ("window",)
_ALIGNMENTS: dict[str | None, Literal["center", "right"]] = {"center": "center", "right": "right"}


def read(root: Element, totals: Mapping[Name, Total]) -> Annotations:
    """The annotations of a file."""
    genie = root.find("extensions/genie")
    if genie is None:
        genie = Element("genie")
    arc_comments: defaultdict[str, dict[Name, str]] = defaultdict(dict)
    for arc in genie.iter("arccomment"):
        if arc.text and arc.get("cost") != "true":
            arc_comments[arc.get("child", "")][arc.get("parent", "")] = arc.text

    drawn = {}
    submodels = {}
    text_boxes = []
    for element, canvas in _things_in(genie):
        if element.tag == "node":
            drawn[element.get("id", "")] = _annotation(element, canvas, "comment", _NODE_EXTRAS)
        elif element.tag == "textbox":
            text_boxes.append(_annotation(element, canvas, "caption", ()))
        elif element.tag == "submodel":
            annotation = _annotation(element, canvas, "comment", _SUBMODEL_EXTRAS)
            submodels[element.get("id", "")] = Submodel(label=element.findtext("name") or None, annotation=annotation)

    nodes: dict[Name, Annotation] = {}
    for node in root.iterfind("nodes/*"):
        name = node.get("id", "")
        annotation = drawn.get(name, BLANK)
        properties = _properties(node)
        if properties or name in arc_comments:
            annotation = replace(annotation, properties=properties, arc_comments=arc_comments[name])
        if annotation != BLANK:
            nodes[name] = annotation
    title = genie.get("name")
    return Annotations(
        title=title if title and title != root.get("id") else None,
        comment=genie.findtext("comment") or None,
        properties=_properties(root.find("properties")),
        nodes=nodes,
        text_boxes=tuple(text_boxes),
        submodels=submodels,
        totals=totals,
        genie=tuple(map(_as_xml, genie.findall("plate"))),
    )


def _things_in(genie: Element) -> Iterator[tuple[Element, str | None]]:
    """Each element of the drawing, with the submodel that it lies in."""
    canvases: deque[tuple[Element, str | None]] = deque([(genie, None)])
    while canvases:
        container, canvas = canvases.popleft()
        for element in container:
            yield element, canvas
            if element.tag == "submodel":
                canvases.append((element, element.get("id", "")))


def _properties(holder: Element | None) -> dict[str, str]:
    if holder is None:
        return {}
    return {each.get("id", ""): each.text or "" for each in holder.findall("property") if each.get("id") != TURNED}


def _annotation(element: Element, canvas: str | None, text_tag: str, extras: Sequence[str]) -> Annotation:
    position = size = None
    if corners := whole_numbers(element.findtext("position", ""), 4):
        left, top, right, bottom = corners
        position = (left + right) / 2, (top + bottom) / 2
        size = abs(right - left), abs(bottom - top)
    outline = element.find("outline")
    state_comments = {state.get("id", ""): state.findtext("comment", "") for state in element.findall("state")}
    return Annotation(
        position=position,
        size=size,
        fill=_colour(element.find("interior"), _FILL),
        outline=_colour(outline, _OUTLINE),
        outline_width=_count(outline, "width", 1),
        font=_font(element.find("font")),
        comment=element.findtext(text_tag) or None,
        state_comments={state: comment for state, comment in state_comments.items() if comment},
        submodel=canvas,
        genie=tuple(_as_xml(part) for part in element if part.tag in extras),
    )


def _colour(element: Element | None, usual: str) -> str | None:
    colour = usual if element is None else element.get("color", usual)
    return colour if colour != usual and COLOUR.fullmatch(colour) else None


def _count(element: Element | None, key: str, usual: int) -> int | None:
    given = None if element is None else whole_numbers(element.get(key, ""), 1)
    return given[0] if given and given[0] != usual else None


def _font(element: Element | None) -> Font | None:
    if element is None:
        return None
    typeface = element.get("name", _TYPEFACE)
    font = Font(
        name=None if typeface == _TYPEFACE else typeface,
        size=_count(element, "size", _POINTS),
        colour=_colour(element, _INK),
        bold=element.get("bold") == "true",
        italic=element.get("italic") == "true",
        align=_ALIGNMENTS.get(element.get("align")),
    )
    return None if font == Font() else font


def _as_xml(element: Element) -> str:
    """An element with its attributes and text. None of those that are kept has children."""
    alone = Element(element.tag, element.attrib)
    alone.text = element.text
    return ElementTree.tostring(alone, "unicode")


def property_lines(properties: Mapping[str, str]) -> list[str]:
    """The user's properties. Their ids must be identifiers."""
    if not properties:
        return []
    pairs = zip(naming.identifier(list(properties)), properties.values(), strict=True)
    return [f'      <property id="{key}">{prose(text)}</property>' for key, text in pairs]


def network_property_lines(annotations: Annotations) -> list[str]:
    """Those of the whole network, which stand before its nodes."""
    if not annotations.properties:
        return []
    return ["  <properties>", *property_lines(annotations.properties), "  </properties>"]


def plate_lines(annotations: Annotations) -> list[str]:
    """The plate that a dynamic network was drawn in, if it has been drawn."""
    return _extra_lines(annotations.genie, ("plate",), ())[:1]


class Drawing:
    """The extension of a file that is being written. Nodes are added to it one by one."""

    def __init__(self, annotations: Annotations) -> None:
        self._annotations = annotations
        self._canvases: defaultdict[str | None, list[str]] = defaultdict(list)  # the lines of each submodel
        self._arcs: list[str] = []

    def add(self, name: Name, label: str | None, box: Box, shape: Sequence[int] = ()) -> None:
        """Draw a node. `shape` is that of its table, with the node's own axis last."""
        annotation = self._annotations.of(name)
        lines = self._canvases[self._canvas_of(annotation)]
        lines += [f'      <node id="{name}">', *_icon_lines(label or name, box, annotation)]
        for state, comment in annotation.state_comments.items():
            lines.append(f'        <state id="{state}"><comment>{prose(comment)}</comment></state>')
        lines += [*_extra_lines(annotation.genie, _NODE_EXTRAS, shape), "      </node>"]
        for parent, comment in annotation.arc_comments.items():
            self._arcs.append(f'      <arccomment parent="{parent}" child="{name}">{prose(comment)}</arccomment>')

    def lines(self, network_id: str, title: str | None, plate: Sequence[str] = ()) -> list[str]:
        """The whole extension."""
        annotations = self._annotations
        shown_as = attribute(annotations.title or title or network_id)
        lines = ["  <extensions>", f'    <genie version="1.0" app="sepset" name="{shown_as}">']
        if annotations.comment:
            lines.append(f"      <comment>{prose(annotations.comment)}</comment>")
        return [*lines, *plate, *self._contents(), *self._arcs, "    </genie>", "  </extensions>"]

    def _canvas_of(self, annotation: Annotation) -> str | None:
        return annotation.submodel if annotation.submodel in self._annotations.submodels else None

    def _contents(self) -> list[str]:
        """All that lies on the main canvas. Submodels are closed from the innermost outward."""
        submodels = self._annotations.submodels
        text_boxes: defaultdict[str | None, list[str]] = defaultdict(list)
        for number, text_box in enumerate(self._annotations.text_boxes):
            text_boxes[self._canvas_of(text_box)] += _text_box_lines(text_box, number)
        ids = dict(zip(submodels, naming.identifier(list(submodels)), strict=True))
        closed: dict[str, list[str]] = {}
        inner, outermost_first = self._nesting()

        def lying_on(canvas: str | None) -> list[str]:
            return [*self._canvases[canvas], *chain.from_iterable(map(closed.pop, inner[canvas])), *text_boxes[canvas]]

        for number, name in enumerate(reversed(outermost_first)):
            annotation = submodels[name].annotation
            closed[name] = [
                f'      <submodel id="{ids[name]}">',
                *_icon_lines(submodels[name].label or name, _box_of(annotation, number), annotation),
                *_extra_lines(annotation.genie, _SUBMODEL_EXTRAS, ()),
                *lying_on(name),
                "      </submodel>",
            ]
        return lying_on(None)

    def _nesting(self) -> tuple[defaultdict[str | None, list[str]], list[str]]:
        """The submodels on each canvas, and all of them from the outermost. Any in a loop go on the main canvas."""
        submodels = self._annotations.submodels
        inner: defaultdict[str | None, list[str]] = defaultdict(list)
        for name, submodel in submodels.items():
            inner[self._canvas_of(submodel.annotation)].append(name)
        outermost_first = list(inner[None])
        for name in outermost_first:  # The list grows as it is read.
            outermost_first += inner[name]
        looped = sorted(submodels.keys() - outermost_first)
        inner.update((name, []) for name in looped)
        inner[None] += looped
        return inner, outermost_first + looped


def _box_of(annotation: Annotation, number: int) -> Box:
    """That of a text box or a submodel. Those with no position stand in a row."""
    if annotation.position is None:
        return Box.at(0, number)
    return Box.around(annotation.position, annotation.size)


def _icon_lines(label: Name, box: Box, annotation: Annotation) -> list[str]:
    width = "" if annotation.outline_width is None else f' width="{annotation.outline_width:d}"'
    lines = [
        f"        <name>{prose(label)}</name>",
        f'        <interior color="{annotation.fill or _FILL}" />',
        f'        <outline color="{annotation.outline or _OUTLINE}"{width} />',
        _font_line(annotation.font) if annotation.font else _USUAL_FONT_LINE,
        _position_line(box),
    ]
    if annotation.comment:
        lines.append(f"        <comment>{prose(annotation.comment)}</comment>")
    return lines


def _text_box_lines(text_box: Annotation, number: int) -> list[str]:
    return [
        "      <textbox>",
        f"        <caption>{prose(text_box.comment or '')}</caption>",
        _font_line(text_box.font or Font()),
        _position_line(_box_of(text_box, number)),
        "      </textbox>",
    ]


def _font_line(font: Font) -> str:
    settings = f'color="{font.colour or _INK}" name="{attribute(font.name or _TYPEFACE)}"'
    settings += f' size="{font.size or _POINTS:d}"'
    if font.bold:
        settings += ' bold="true"'
    if font.italic:
        settings += ' italic="true"'
    if font.align:
        settings += f' align="{attribute(font.align)}"'
    return f"        <font {settings} />"


_USUAL_FONT_LINE = _font_line(Font())


def _position_line(box: Box) -> str:
    return f"        <position>{box.left} {box.top} {box.right} {box.bottom}</position>"


def _extra_lines(extras: Sequence[str], tags: Sequence[str], shape: Sequence[int]) -> list[str]:
    """The elements that were kept as XML. Each is parsed again, so that no text can pass for other markup."""
    elements = []
    for text in extras:
        with suppress(InputError):
            elements.append(markup.parse(text.encode(errors="replace"), "utf-8"))
    kept = [element for element in elements if element.tag in tags and _is_inside_table(element, shape)]
    return [f"        {_as_xml(element)}" for element in kept]


def _is_inside_table(element: Element, shape: Sequence[int]) -> bool:
    """False for a comment on a cell that an edit has taken away."""
    if element.tag != "defcomment":
        return True
    cell = whole_numbers(f"{element.get('row')} {element.get('col')}", 2)
    return bool(cell and shape and 0 <= cell[0] < shape[-1] and 0 <= cell[1] < math.prod(shape[:-1]))
