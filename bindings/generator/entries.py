"""Writes the C entry points. Each converts its arguments by kind, calls its glue and stores the results."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from abi_tables import BANNER
from calls import call_numbers, is_recorded, payload, recording
from kinds import Family
from tables import Direction, Form, Function, Parameter

# The generated source files, and the parts of the table that each holds unless they are hot or unbuilt.
UNITS = {
    "hot": (),
    "unbuilt": ("conversions",),
    "occasional": ("sessions", "partitioned", "grequests", "closures", "tools", "processes"),
    "collectives": ("collectives", "streams"),
    "rma": ("rma",),
    "messages": ("p2p", "requests", "statuses", "datatypes", "operations"),
    "files": ("files",),
    "objects": ("groups", "communicators", "topologies", "attributes", "errors", "info", "environment"),
}

# Where each argument of a collective goes in a coll::Call.
_CALL_FIELDS = {
    "sendcount": ["send.count"],
    "recvcount": ["receive.count"],
    "sendtype": ["send.type"],
    "recvtype": ["receive.type"],
    "datatype": ["send.type", "receive.type"],
    "count": ["send.count", "receive.count"],
    "sendcounts": ["send.counts"],
    "recvcounts": ["receive.counts"],
    "sdispls": ["send.displacements"],
    "rdispls": ["receive.displacements"],
    "root": ["root"],
    "op": ["op"],
}


@dataclass
class Body:
    before: list[str] = field(default_factory=list)
    arguments: dict[str, str] = field(default_factory=dict)  # for the glue, by the name of the parameter
    after: list[str] = field(default_factory=list)

    def check(self, call: str) -> None:
        self.before.append(f"SHOAL_TRY({call});")

    def require(self, parameter: Parameter) -> None:
        """A pointer may be null only where the table says so, or where it points to no elements."""
        if not parameter.lenient and parameter.length != "":
            needed = f", {parameter.length} > 0" if parameter.length else ""
            self.check(f'require("{parameter.name}", {parameter.name}{needed})')


def _handle_kind(parameter: Parameter) -> str:
    return f"HandleKind::{parameter.kind.nullable_form_of or parameter.kind.name}"


def _is_scalar_input(parameter: Parameter) -> bool:
    return parameter.direction is Direction.IN and parameter.length is None


def _communicator(function: Function) -> str | None:
    """The parameter that ranks refer to, and whose error handler applies."""
    return next((p.name for p in function.parameters if p.kind.name == "comm" and _is_scalar_input(p)), None)


def _convert_handle(body: Body, parameter: Parameter) -> str:
    name, kind = parameter.name, _handle_kind(parameter)
    if _is_scalar_input(parameter):
        if parameter.kind.name == "request":
            body.before.append(f"Handle {name}_ = handle_of({name});")
            return f"Requests(&{name}_)"
        if parameter.lenient:
            return f"find<{kind}>(handle_of({name}))"
        nullable = parameter.kind.nullable_form_of is not None
        body.before.append(f"ObjectOf<{kind}>* {name}_ = nullptr;")
        convert = "to_object_or_null" if nullable else "to_object"
        body.check(f'{convert}<{kind}>({name}_, "{name}", handle_of({name}))')
        return f"{name}_" if nullable else f"*{name}_"
    body.require(parameter)
    if parameter.length is not None:
        return f"Requests({name}, {parameter.length})" if parameter.kind.name == "request" else name
    if parameter.direction is Direction.OUT:
        if parameter.kind.name == "comm":  # programs look at it to see whether the call failed
            body.before.append(f"store_handle({name}, 0, range_of({kind}).null);")
        holder, publish = f"Ref<ObjectOf<{kind}>>", f"publish<{kind}>"
        if parameter.kind.name == "request":
            holder, publish = "RequestOrTicket", "publish_request"
        body.before.append(f"{holder} {name}_;")
        store = "store_handle"
        if parameter.kind.name == "file":  # a pointer even under MPICH; programs test it after a failure
            store = "store"
            body.before.append(f"store({name}, 0, range_of({kind}).null);")
        made = f"within_limits({name}_)" if parameter.kind.name == "info" else f"std::move({name}_)"
        body.after.append(f"{store}({name}, 0, {publish}({made}));")
        return f"{name}_"
    if parameter.kind.name == "request":
        return f"Requests({name})"
    body.before.append(f"Held<{kind}> {name}_{{{name}}};")
    body.check(f'to_object<{kind}>({name}_.object, "{name}", load_handle({name}))')
    return f"{name}_"


def _convert_array(body: Body, parameter: Parameter) -> str:
    name = parameter.name
    body.require(parameter)
    if parameter.direction is Direction.IN and (parameter.kind.large_type or parameter.kind.name == "aint"):
        return f"Numbers({name})"
    return name if parameter.length in ("", "1") else f"view({name}, {parameter.length})"


def _convert_input(body: Body, parameter: Parameter, comm: str | None) -> str:
    name, kind = parameter.name, parameter.kind
    if kind.if_negative:
        body.check(f'not_negative(ErrorClass::{kind.if_negative}, "{name}", {name})')
    if kind.family is Family.FLAG:
        return f"{name} != 0"
    if kind.family is Family.CHOICE:
        body.check(f'to_choice(Choice::{kind.name}, "{name}", {name})')
    if kind.family is Family.SPECIAL:
        scope = "" if kind.name in ("tag", "match") else f", *{comm}_"
        body.check(f'to_{kind.name}("{name}", {name}{scope})')
    return name


def _convert_output(body: Body, parameter: Parameter) -> str:
    name, kind = parameter.name, parameter.kind
    if parameter.lenient:
        return name
    body.require(parameter)
    if kind.large_type and parameter.element_type == "int":
        body.before.append(f"Count {name}_ = {f'*{name}' if parameter.direction is Direction.INOUT else 0};")
        body.after.append(f"*{name} = int_or_undefined({name}_);")
        return f"{name}_"
    if kind.family is Family.CHOICE:
        body.after.append(f"*{name} = to_native(Choice::{kind.name}, *{name}).value_or(kUndefined);")
    if kind.family is Family.SPECIAL:
        body.after.append(f"*{name} = native_rank(*{name});")
    return f"*{name}"


def _convert(body: Body, parameter: Parameter, comm: str | None) -> str:
    """Adds the parameter's checks to the body, and returns what the glue is given for it."""
    name, family = parameter.name, parameter.kind.family
    if family is Family.HANDLE:
        return _convert_handle(body, parameter)
    if family is Family.STATUS:
        if parameter.direction is Direction.OUT:
            return f"Statuses({name})"
        body.check(f'require_status("{name}", {name})')
        return f"StatusView({name})"
    is_input = parameter.direction is Direction.IN
    if family in (Family.STRING, Family.CALLBACK) or (parameter.kind.name == "pointer" and not is_input):
        body.require(parameter)
    elif parameter.length is not None:
        return _convert_array(body, parameter)
    elif family not in (Family.ADDRESS, Family.OPAQUE):
        return _convert_input(body, parameter, comm) if is_input else _convert_output(body, parameter)
    return name


def _convert_all(function: Function) -> Body:
    parameters = function.parameters
    comm = _communicator(function) or next((p.name for p in parameters if p.kind.name == "win"), None)
    buffers = {i: [p.name for p in parameters[i : i + 3]] for i, p in enumerate(parameters) if p.opens_buffer}
    rest = [p for i, p in enumerate(parameters) if not any(0 <= i - first < 3 for first in buffers)]
    body = Body()
    # The communicator comes first, because ranks are checked against it.
    converted = {p.name: _convert(body, p, comm) for p in sorted(rest, key=lambda p: p.name != comm)}
    if function.part in ("p2p", "streams") and comm:
        body.check(f"{comm}_->check_established()")
    for first, (address, count, datatype) in buffers.items():
        peers = [p.name for p in parameters[first + 3 :] if p.kind.name in ("dest", "source")]
        if parameters[first].direction is not Direction.INOUT:
            peers = peers[:1]
        used = " || ".join(f"{peer} != kProcNull" for peer in peers) or "true"
        names = f'"{address} {count} {datatype}"'
        body.before.append(f"Buffer {address}_;")
        body.check(f"to_buffer({address}_, {names}, {address}, {count}, handle_of({datatype}), {used})")
        converted[address] = f"{address}_"
    body.arguments = {p.name: converted[p.name] for p in parameters if p.name in converted}
    return body


def _call_collective(function: Function, body: Body) -> str:
    kind = function.glue.removeprefix(function.form.value)
    # Braces would have the compiler clear it with a string instruction, which is slow to start.
    body.before += ["coll::Call call;", f"call.kind = coll::Kind::{kind};"]
    for name, value in body.arguments.items():
        if name in ("sendbuf", "buffer", "recvbuf"):
            body.before.append(
                f"glue::set_address(call.{'receive' if name == 'recvbuf' else 'send'}, {name});"
            )
        elif name == "displs":
            body.before.append(f"call.{'send' if kind == 'scatterv' else 'receive'}.displacements = {value};")
        elif name in _CALL_FIELDS:
            body.before.append("".join(f"call.{member} = " for member in _CALL_FIELDS[name]) + f"{value};")
    if "sendtypes" in body.arguments:
        body.before.append("const glue::BlockTypes types(call, *comm_, sendtypes, recvtypes);")
    if not payload(function) and function.form is not Form.PERSISTENT:
        body.before.append("if (runtime.profiled) profiler::note_collective(*comm_, call);")
    if function.form is Form.ENQUEUED:
        return f'glue::enqueue_collective("{function.name}", *comm_, call)'
    request = "" if function.form is Form.BLOCKING else ", request_"
    prefix = function.form.value or ("hot_" if "hot" in function.traits else "")
    return f"glue::{prefix}collective(*comm_, call{request})"


def _checked_body(function: Function, numbers: dict[str, int]) -> Iterator[str]:
    body = _convert_all(function)
    arguments = list(body.arguments.values())
    if "sized" in function.traits:
        arguments.insert(0, "Form::large" if function.large else "Form::plain")
    call = f"glue::{function.glue}({', '.join(arguments)})"
    if function.part == "collectives":
        call = _call_collective(function, body)
    ways = {"hot": "enter_hot", "unlocked": "run_body", "anytime": "enter_anytime"}
    enter = next((way for trait, way in ways.items() if trait in function.traits), "enter")
    caller, parameter = f'"{function.name}"', ""
    if is_recorded(function):
        members = [caller, str(numbers[function.name]), "__builtin_return_address(0)", payload(function)]
        caller = f"{{{', '.join(filter(None, members))}}}"
        parameter = "[[maybe_unused]] diagnosis::Record* record"
        body.before[:0] = recording(function)
    # The entry point's own attribute does not reach through the wrappers to its body.
    flatten = "__attribute__((flatten)) " if "hot" in function.traits else ""
    yield f"return {enter}({caller}, {_scope(function)}, [&]({parameter}) {flatten}-> Error {{"
    ending = [f"SHOAL_TRY({call});", *body.after, "return {};"] if body.after else [f"return {call};"]
    yield from (f"  {line}" for line in body.before + ending)
    yield "});"


def _scope(function: Function) -> str:
    """The handle that decides which error handler is called."""
    inputs = [
        p for p in function.parameters if p.kind.family is Family.HANDLE and p.direction is not Direction.OUT
    ]
    if win := next((p for p in inputs if p.name == "win"), None):
        return "Scope{HandleKind::win, win}" if _is_scalar_input(win) else "scope_at(win, HandleKind::win)"
    if session := next((p for p in inputs if p.kind.name == "session"), None):
        if session.direction is Direction.INOUT:
            return f"scope_at({session.name}, HandleKind::session)"
        return f"Scope{{HandleKind::session, {session.name}}}"
    if function.part == "files":
        given = any(p.name == "file" and p.direction is Direction.IN for p in inputs)
        return "Scope{HandleKind::file, file}" if given else "Scope{HandleKind::file}"
    for kind in ("comm", "errhandler"):
        for parameter in inputs:
            if kind not in (parameter.kind.name, parameter.kind.nullable_form_of):
                continue
            if parameter.direction is Direction.INOUT and kind == "comm":
                return f"scope_at({parameter.name})"
            if parameter.direction is Direction.IN and (kind == "comm" or "_errhandler" not in function.name):
                return f"Scope{{HandleKind::{kind}, {parameter.name}}}"
    return "Scope{}"


def _body(function: Function, numbers: dict[str, int]) -> Iterator[str]:
    names = [p.name for p in function.parameters if p.kind.name != "varargs"]
    if "unbuilt" in function.traits:
        yield f'return unbuilt("{function.name}", {_scope(function)});'
    elif function.part == "conversions":
        kind = function.returns.name if function.returns and function.glue == "from_int" else names[0]
        yield f"return glue::{function.glue}(HandleKind::{kind}, {names[0]});"
    elif function.returns or function.part == "tools":
        call = f"glue::{function.glue}({', '.join(names)})"
        if function.part == "tools" and function.name != "MPI_T_init_thread":
            call = f"glue::as_tool([&] {{ return {call}; }})"
        yield f"return {call};"
    else:
        yield from _checked_body(function, numbers)


def declaration(parameter: Parameter) -> str:
    """As in C, but with what differs between ABIs left untyped."""
    family = parameter.kind.family
    if family is Family.HANDLE and _is_scalar_input(parameter):
        return f"Word {parameter.name}"
    if family in (Family.HANDLE, Family.STATUS, Family.CALLBACK):
        return f"void* {parameter.name}"
    if parameter.kind.name == "varying_count":
        return f"MPI_Count {parameter.name}"
    return parameter.declaration


def _entry(function: Function, numbers: dict[str, int]) -> Iterator[str]:
    result = "int"
    if function.returns:
        result = "Handle" if function.returns.family is Family.HANDLE else function.returns.c_type
    parameters = ", ".join(map(declaration, function.parameters))
    flatten = "[[gnu::flatten]] " if "hot" in function.traits else ""
    yield f"SHOAL_EXPORT {flatten}{result} P{function.name}({parameters}) {{"
    yield from (f"  {line}" for line in _body(function, numbers))
    yield "}"
    alias = f'[[gnu::weak, gnu::alias("P{function.name}")]]'
    yield f"SHOAL_EXPORT {alias} {result} {function.name}({parameters});\n"


def _unit(function: Function) -> str:
    for unit in ("hot", "unbuilt"):
        if unit in function.traits:
            return unit
    return next(unit for unit, parts in UNITS.items() if function.part in parts)


def entries_cpp(unit: str, functions: list[Function]) -> str:
    members = [function for function in functions if _unit(function) == unit]
    numbers = call_numbers(functions)
    parts = sorted({function.part for function in members if "unbuilt" not in function.traits})
    return "\n".join(
        [
            BANNER,
            '#include "entry.hpp"',
            *(f'#include "glue/{part}.hpp"' for part in parts),
            "\nnamespace shoal::bindings {\n",
            *(line for function in members for line in _entry(function, numbers)),
            "}\n",
        ]
    )
