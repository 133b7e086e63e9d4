"""XML in and out. No entity that a DTD declares is expanded, and nothing is fetched."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import defusedxml.ElementTree

from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.networks.text import printable

_DECLARED_ENCODING = re.compile(rb"<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)")
_DECLARATION = re.compile(r"\A(\s*)<\?xml\b[^>]*>", re.IGNORECASE)


def parse(data: bytes, encoding: str | None) -> Element:
    """A file's root element. All tags and attribute names are in lower case, and tags have no namespace."""
    declared = _DECLARED_ENCODING.match(data)
    if not encoding and declared and not data.isascii():
        encoding = declared[1].decode()
    # The declaration has served, and JavaBayes wrote one that is not XML.
    text = files.decode_text(data, encoding)
    if declaration := _DECLARATION.match(text):
        text = declaration[1] + text[declaration.end() :]
    # The guarded parser is several times slower, and a text that declares no entity gives it nothing to refuse.
    from_text = defusedxml.ElementTree.fromstring if "<!ENTITY" in text else ElementTree.fromstring
    try:
        root: Element = from_text(text)
    except defusedxml.DefusedXmlException:
        message = "the file declares XML entities, which are never expanded; write their text in place"
        raise InputError(message) from None
    except ElementTree.ParseError as error:
        raise InputError(f"this is not valid XML: {error}") from None
    _lower_names(root)
    return root


def _lower_names(root: Element) -> None:
    """A file has few distinct names, and mostly needs no change to them."""
    elements = list(root.iter())
    plain_tags = {tag: tag.rpartition("}")[2].lower() for tag in {element.tag for element in elements}}
    if list(plain_tags) != list(plain_tags.values()):
        for element in elements:
            element.tag = plain_tags[element.tag]
    with_attributes = list(filter(Element.keys, elements))
    if not all(map(str.islower, set().union(*map(Element.keys, with_attributes)))):
        for element in with_attributes:
            element.attrib = {key.lower(): text for key, text in element.items()}


def texts(element: Element, *tags: str) -> list[str]:
    """The text of each child that has one of these tags."""
    return [(child.text or "").strip() for child in element if child.tag in tags]


def text_of(element: Element, tag: str, separator: str = "") -> str:
    """The text of the children that have this tag, of which there is mostly one; empty if there is none."""
    children = element.findall(tag)
    if len(children) == 1:
        return (children[0].text or "").strip()
    return separator.join(texts(element, tag)) if children else ""


def listed_in(element: Element, tag: str) -> str:
    """The words or numbers in all the children that have this tag, with spaces between them."""
    return text_of(element, tag, " ")


def escaped(text: object) -> str:
    """A name or a label as the text of an element."""
    return str(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def prose(text: object) -> str:
    """Any text as that of an element. A parser would take a bare carriage return for a line feed."""
    return escaped(printable(str(text))).replace("\r", "&#13;")


def attribute(text: object) -> str:
    """Any text as the value of an attribute, in which a parser would take a tab or a line feed for a space."""
    return prose(text).replace('"', "&quot;").replace("\n", "&#10;").replace("\t", "&#9;")


def render(lines: list[str]) -> str:
    """The text of a whole file."""
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *lines, ""])
