"""XML in and out. No entity that a DTD declares is expanded, and nothing is fetched."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import defusedxml.ElementTree

from sepset.core.errors import InputError
from sepset.formats import files


def parse(data: bytes, encoding: str | None) -> Element:
    """The root, with tags in lower case and without namespaces."""
    declared = re.match(rb"<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)", data)
    text = files.decode_text(data, encoding or (declared[1].decode() if declared and not data.isascii() else None))
    try:
        # The declaration has been used, and JavaBayes wrote one that is not XML.
        root: Element = defusedxml.ElementTree.fromstring(re.sub(r"(?i)\A(\s*)<\?xml\b[^>]*>", r"\1", text))
    except defusedxml.DefusedXmlException:
        raise InputError(
            "the file declares XML entities, which are never expanded; write their text in place"
        ) from None
    except ElementTree.ParseError as error:
        raise InputError(f"this is not valid XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
        element.attrib = {key.lower(): value for key, value in element.attrib.items()}
    return root


def texts(element: Element, *tags: str) -> list[str]:
    """The text of each child with one of these tags."""
    return [(child.text or "").strip() for child in element if child.tag in tags]


def add(parent: Element, tag: str, text: object = None, **attributes: str) -> Element:
    child = ElementTree.SubElement(parent, tag, attributes)
    child.text = None if text is None else str(text)
    return child


def render(root: Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
