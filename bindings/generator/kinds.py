"""The kinds of parameter that functions.txt uses, with their C types."""

from dataclasses import dataclass
from enum import Enum, auto


class Family(Enum):
    """How a kind crosses between the program and the glue."""

    NUMBER = auto()  # passed as it is
    FLAG = auto()  # an int in C, a LOGICAL in Fortran
    CHOICE = auto()  # one of an `enum` section of constants.txt
    SPECIAL = auto()  # a rank or a tag, some of whose values differ between ABIs
    HANDLE = auto()
    STATUS = auto()
    STRING = auto()
    ADDRESS = auto()  # the program's data
    CALLBACK = auto()
    OPAQUE = auto()  # a pointer that only the glue interprets


@dataclass(frozen=True)
class Kind:
    name: str
    family: Family
    c_type: str
    large_type: str | None = None  # its type in a `_c` form, if that differs
    if_negative: str | None = None  # the error class of a negative input
    nullable_form_of: str | None = None  # a kind of handle, whose null handle this one also accepts


HANDLE_TYPES = {
    "comm": "MPI_Comm",
    "group": "MPI_Group",
    "info": "MPI_Info",
    "errhandler": "MPI_Errhandler",
    "request": "MPI_Request",
    "message": "MPI_Message",
    "win": "MPI_Win",
    "file": "MPI_File",
    "session": "MPI_Session",
    "op": "MPI_Op",
    "datatype": "MPI_Datatype",
}

_ATTRIBUTE_CALLBACKS = {
    "Copy_function": "int({0} object, int keyval, void* extra_state, void* value, void* copy, int* flag)",
    "Delete_function": "int({0} object, int keyval, void* value, void* extra_state)",
}
_CONVERSION = (
    "int(void* userbuf, MPI_Datatype datatype, {0} count, void* filebuf, MPI_Offset position, void* state)"
)
_EVENT = "MPI_T_event_registration registration"
_EVENT_CONTEXT = "MPI_T_cb_safety cb_safety, void* user_data"

# Each function type, as `result(parameters)`.
CALLBACK_TYPES = {
    "MPI_User_function": "void(void* invec, void* inoutvec, int* len, MPI_Datatype* datatype)",
    "MPI_User_function_c": "void(void* invec, void* inoutvec, MPI_Count* len, MPI_Datatype* datatype)",
    **{f"MPI_{name}": form.format("MPI_Comm") for name, form in _ATTRIBUTE_CALLBACKS.items()},
    **{
        f"MPI_{owner}_{name.lower().replace('_', '_attr_')}": form.format(handle)
        for owner, handle in (("Comm", "MPI_Comm"), ("Type", "MPI_Datatype"), ("Win", "MPI_Win"))
        for name, form in _ATTRIBUTE_CALLBACKS.items()
    },
    **{
        f"MPI_{owner}_errhandler_{suffix}": f"void(MPI_{owner}* object, int* error_code, ...)"
        for owner in ("Comm", "Win", "File", "Session")
        for suffix in ("function", "fn")
    },
    "MPI_Grequest_query_function": "int(void* extra_state, MPI_Status* status)",
    "MPI_Grequest_free_function": "int(void* extra_state)",
    "MPI_Grequest_cancel_function": "int(void* extra_state, int complete)",
    "MPI_Datarep_extent_function": "int(MPI_Datatype datatype, MPI_Aint* extent, void* extra_state)",
    "MPI_Datarep_conversion_function": _CONVERSION.format("int"),
    "MPI_Datarep_conversion_function_c": _CONVERSION.format("MPI_Count"),
    "MPI_T_event_cb_function": f"void(MPI_T_event_instance instance, {_EVENT}, {_EVENT_CONTEXT})",
    "MPI_T_event_free_cb_function": f"void({_EVENT}, {_EVENT_CONTEXT})",
    "MPI_T_event_dropped_cb_function": f"void(MPI_Count count, {_EVENT}, int source_index, {_EVENT_CONTEXT})",
}

TOOL_HANDLES = [
    f"MPI_T_{name}"
    for name in ("enum", "cvar_handle", "pvar_handle", "pvar_session", "event_registration", "event_instance")
]
TOOL_CHOICES = ["MPI_T_cb_safety", "MPI_T_source_order"]

KINDS = {
    kind.name: kind
    for kind in (
        Kind("int", Family.NUMBER, "int"),
        Kind("index", Family.NUMBER, "int"),  # counted from 1 in Fortran
        Kind("keyval", Family.NUMBER, "int"),
        Kind("fint", Family.NUMBER, "int"),  # a Fortran INTEGER
        Kind("size", Family.NUMBER, "int", if_negative="arg"),
        Kind("length", Family.NUMBER, "int", if_negative="count"),
        Kind("count", Family.NUMBER, "int", "MPI_Count", if_negative="count"),
        Kind("varying_count", Family.NUMBER, "int", "MPI_Count"),  # always large in the native ABIs
        Kind("number", Family.NUMBER, "int", "MPI_Count"),
        Kind("disp", Family.NUMBER, "int", "MPI_Aint"),
        Kind("extent", Family.NUMBER, "MPI_Aint", "MPI_Count"),
        Kind("aint", Family.NUMBER, "MPI_Aint"),
        Kind("offset", Family.NUMBER, "MPI_Offset"),
        Kind("big", Family.NUMBER, "MPI_Count"),
        Kind("double", Family.NUMBER, "double"),
        Kind("stream", Family.NUMBER, "MPIX_Stream"),
        Kind("flag", Family.FLAG, "int"),
        *(Kind(name, Family.SPECIAL, "int") for name in ("dest", "source", "root", "tag")),
        Kind("match", Family.SPECIAL, "int"),  # a tag or MPI_ANY_TAG
        *(
            Kind(name, Family.CHOICE, "int")
            for name in ("thread", "comparison", "topology", "combiner", "typeclass")
        ),
        *(Kind(name, Family.HANDLE, c_type) for name, c_type in HANDLE_TYPES.items()),
        Kind("hints", Family.HANDLE, "MPI_Info", nullable_form_of="info"),
        *(
            Kind(f"{name}_or_null", Family.HANDLE, c_type, nullable_form_of=name)
            for name, c_type in HANDLE_TYPES.items()
        ),
        Kind("status", Family.STATUS, "MPI_Status"),
        Kind("string", Family.STRING, "char"),
        Kind("address", Family.ADDRESS, "void"),
        Kind("weights", Family.ADDRESS, "int"),  # an array, MPI_UNWEIGHTED or MPI_WEIGHTS_EMPTY
        Kind("pointer", Family.OPAQUE, "void*"),  # as an output, the address of a pointer
        Kind("strings", Family.OPAQUE, "char**"),
        Kind("arguments", Family.OPAQUE, "char***"),
        Kind("range", Family.OPAQUE, "int"),  # first, last and stride
        Kind("varargs", Family.OPAQUE, "..."),
        *(Kind(name, Family.CALLBACK, f"{name}*") for name in CALLBACK_TYPES),
        *(Kind(name, Family.NUMBER, name) for name in TOOL_HANDLES + TOOL_CHOICES),
    )
}
