"""The findings of a network or a diagram, as the address holds them and as actions change them.

is.CVP=HIGH    is.age=>60        the state: a field for each finding
toggle.CVP=HIGH                  an action that observes a state, or withdraws it if it was observed
set.age=18..65                   an action that enters what was typed, or withdraws the finding if that is blank
clear=1                          an action that withdraws them all
"""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

from sepset.core.errors import InputError, SepsetError
from sepset.core.names import Name, is_missing, printable
from sepset.formats import typed_findings
from sepset.formats.typed_findings import Finding
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.ranges import Between
from sepset.models.factored.variables import Variables
from sepset.views.bayesnet.summary import first_few

if TYPE_CHECKING:
    from sepset.models.factored.evidence import ByVariable

Typed: TypeAlias = tuple[tuple[Name, str], ...]  # each finding's variable and text, in the order of their entry

_Answer = TypeVar("_Answer")


class Findings:
    """Reads and writes the findings on some variables."""

    def __init__(self, variables: Variables, opening: object) -> None:
        self._variables = variables
        Evidence.parse(variables, opening, None, None)
        given = () if opening is None else cast("ByVariable", opening).items()
        self.opening = tuple(
            self._checked(name, typed_findings.as_text(finding)) for name, finding in given if not is_missing(finding)
        )

    def follow(self, form: Mapping[str, str], ask: Callable[[Typed], _Answer]) -> tuple[Typed, _Answer, list[str]]:
        """Return the findings after the form's action, what `ask` answers to them, and why any was not applied."""
        messages: list[str] = []
        before = self._in_state(form, messages) if form else self.opening
        try:
            after = self._after_action(before, form)
            return after, ask(after), messages
        except SepsetError as error:
            refusal = f"That was not applied: {printable(error)}."
        try:
            return before, ask(before), [*messages, refusal]
        except SepsetError:  # The fault is in the address itself.
            kept = self._those_that_agree(before, ask, messages)
            return kept, ask(kept), messages

    def evidence(self, typed: Typed) -> dict[Name, Finding]:
        """The findings as a query takes them."""
        variables = self._variables
        return {name: typed_findings.read(variables, variables.position(name), text) for name, text in typed}

    def describe(self, name: Name, text: str) -> str:
        """One finding in words, under its variable's label."""
        label = self._variables.labels.get(name, name)
        finding = self.evidence(((name, text),))[name]
        if isinstance(finding, Between):
            return printable(finding.describe(label))
        return printable(f"{label} {text}" if text.startswith(("<", ">")) else f"{label}={text}")

    def _in_state(self, form: Mapping[str, str], messages: list[str]) -> Typed:
        typed = {}
        strangers = []
        for given_name, given_text in _fields(form, "is."):
            if own_name(self._variables, given_name) is None:
                strangers.append(printable(f"{given_name}={given_text}"))
                continue
            try:
                name, text = self._checked(given_name, given_text)
                typed[name] = text
            except SepsetError as error:
                messages.append(_left_out(given_name, given_text, error))
        if len(strangers) == 1:
            messages.append(f"The finding {strangers[0]} was left out, as the model has no such variable.")
        elif strangers:
            messages.append(f"The findings {first_few(strangers)} were left out, as the model has no such variables.")
        return tuple(typed.items())

    def _after_action(self, before: Typed, form: Mapping[str, str]) -> Typed:
        typed = {} if "clear" in form else dict(before)
        for given in _fields(form, "toggle."):
            name, text = self._checked(*given)
            if typed.pop(name, None) != text:
                typed[name] = text
        for given_name, given_text in _fields(form, "set."):
            if given_text.strip():
                typed.update([self._checked(given_name, given_text.strip())])
            else:
                typed.pop(self._variables.names[self._variables.position(given_name)], None)
        return tuple(typed.items())

    def _checked(self, given_name: Name, text: str) -> tuple[Name, str]:
        """Return a finding under the variable's own name, and the state's own if it gives one."""
        variables = self._variables
        variable = variables.position(given_name)
        name = variables.names[variable]
        finding = typed_findings.read(variables, variable, text)
        if isinstance(finding, Between | frozenset):
            Evidence.parse(variables, {name: finding}, None, None)
        elif not variables.states[variable]:
            try:
                variables.number(variable, finding)
            except InputError:  # Its advice is for Python.
                raise InputError(f"{name!r} takes a number, or a range such as >5 or 5..9, and not {text!r}") from None
        elif variables.binned_number(variable, finding) is None:
            text = str(variables.states[variable][variables.state(variable, finding)])
        return name, text

    def _those_that_agree(self, typed: Typed, ask: Callable[[Typed], object], messages: list[str]) -> Typed:
        kept: Typed = ()
        for finding in typed:
            try:
                ask((*kept, finding))
                kept = (*kept, finding)
            except SepsetError as error:
                messages.append(_left_out(*finding, error))
        return kept


def own_name(variables: Variables, given: str) -> Name | None:
    """The name of the variable that an address means; None if the model has no such variable."""
    try:
        return variables.names[variables.position(given)]
    except SepsetError:
        return None


def state_fields(typed: Typed) -> list[tuple[str, str]]:
    """The findings as fields of the address."""
    return [(f"is.{name}", text) for name, text in typed]


def _fields(form: Mapping[str, str], prefix: str) -> Iterable[tuple[str, str]]:
    return [(key.removeprefix(prefix), value) for key, value in form.items() if key.startswith(prefix)]


def _left_out(name: Name, text: str, error: SepsetError) -> str:
    return printable(f"The finding {name}={text} was left out: {error}.")
