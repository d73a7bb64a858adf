"""From a command's C arguments to its entry point and back.

The plan for a command is made at its first call. No exception leaves a callback: cffi would turn
it into 0, which is VK_SUCCESS.
"""

import functools
import sys
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any, TypeVar

from vkscope.icd.boundary import advertised, handles, modules, registry, results, structs
from vkscope.icd.boundary.outputs import Arguments, argument, is_output, outputs
from vkscope.icd.boundary.registry import Field
from vkscope.icd.boundary.results import SUCCESS, Result
from vkscope.icd.boundary.shim import ffi
from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.base.messages import deliver, undelivered
from vkscope.runtime.base.named import Named

Function = TypeVar("Function", bound=Callable[..., Any])
Call = Callable[[Arguments], int | None]  # None stands for VK_SUCCESS

entry_points: dict[str, Callable[..., Any]] = {}
_inspectors: dict[str, Callable[..., None]] = {}
_forget_plan: dict[str, Callable[[], None]] = {}


def entry_point(function: Function) -> Function:
    """Make a function the implementation of the Vulkan command with its name."""
    offer = registry.offer(function.__name__)
    command = offer.command if offer else function.__name__
    if command not in registry.GATE_INDICES:
        raise NameError(f"{command} is not a Vulkan command")
    if entry_points.setdefault(command, function) is not function:
        raise NameError(f"{command} has two entry points")
    return function


def inspect_with(inspectors: Mapping[str, Callable[..., None]]) -> None:
    """From now on each follows its entry point, and gets the result before the arguments."""
    for command in inspectors.keys() - _inspectors.keys():
        _inspectors[command] = inspectors[command]
        if command in _forget_plan:
            _forget_plan[command]()


def _inspected(command: str) -> Callable[..., Any]:
    function = _implementation(command)

    def inspected(*arguments: object) -> object:
        result = function(*arguments)
        _inspectors[command](result, *arguments)
        return result

    return inspected if command in _inspectors else function


def _implementation(command: str) -> Callable[..., Any]:
    def unwritten(*_: object) -> None:
        if not command.startswith("vkDestroy"):
            raise UnsupportedError("this command is not supported")

    if command.endswith("DebugUtilsMessengerEXT"):
        modules.import_messenger()
    elif command not in entry_points or entry_points[command].__module__ not in modules.FOR_LISTING:
        modules.import_for_computing()
    # Whatever there is to destroy, its module has been imported to make it.
    if command not in entry_points and not command.startswith("vkDestroy"):
        modules.import_all()
    return entry_points.get(command, unwritten)


def _inputs(command: str) -> list[Field]:
    fields = registry.fields(command)
    dropped = {"pAllocator", *(field.count for field in fields if not is_output(command, field))}
    return [each for each in fields if each.name not in dropped and not is_output(command, each)]


def _caller(command: str) -> Callable[[Arguments], Any]:
    """Converts the inputs, calls the entry point and returns its value.

    Recording makes thousands of calls a second, and in a loop over the inputs' readers most of a
    call's time would go on Python's frames. So this is one expression, in which numbers, live
    handles and empty arrays need no reader. Its text holds only the registry's names.
    """
    positions = {field.name: number for number, field in enumerate(registry.fields(command))}
    getter = functools.partial(argument, command)
    names: dict[str, object] = {"function": _inspected(command)}
    inputs = []
    for field in _inputs(command):
        raw, read = f"arguments[{positions[field.name]}]", f"read_{field.name}(arguments)"
        names[f"read_{field.name}"] = structs.reader(field, getter, field.name)
        is_single = not (field.pointers or field.shape)
        if is_single and field.type in registry.HANDLES:
            names[f"find_{field.type}"] = handles.objects[field.type].get
            inputs.append(f"find_{field.type}({raw}) or {read}")
        elif is_single and field.type in registry.SCALARS:
            inputs.append(raw)
        elif field.count in positions and field.type != "void":
            inputs.append(f"{read} if arguments[{positions[field.count]}] else []")
        else:
            inputs.append(read)
    caller: Callable[[Arguments], Any] = eval(
        f"lambda arguments: function({', '.join(inputs)})", names
    )
    return caller


def _marshalled(command: str) -> Call:
    call, delivered = _caller(command), outputs(command)

    def with_outputs(arguments: Arguments) -> int:
        code: int = SUCCESS
        try:
            value: Any = call(arguments)
        except BaseException as error:
            value = Result(results.report(command, error))
        if isinstance(value, Result):
            code, value = value.code, value.outputs
            if value is None:
                for output in delivered:
                    output.clear(arguments)
                return code
        for output, each in zip(delivered, value if len(delivered) > 1 else [value], strict=True):
            code = output.deliver(arguments, each) or code
        return code

    return with_outputs if delivered else call


def _announce_end(entry: handles.Entry, device_handle: int) -> None:
    device = handles.entries.get(device_handle)
    # No wait succeeds on a lost device, so nothing there could be seen to have finished.
    is_live = device and device.type == "VkDevice" and not device.object.monitor.lost
    if device and is_live and (ordering := device.object.events.ordering):
        for each in (entry, *(() if entry is device else entry.owned)):
            if isinstance(each.object, Named):
                ordering.destroy(each.object)


def _releasing(command: str, call: Call) -> Call:
    """The last handle, or array of handles, ends with the call."""
    field = [each for each in registry.fields(command) if each.type in registry.HANDLES][-1]
    get = argument(command, field.name)
    count = argument(command, field.count) if field.count else None

    def release(arguments: Arguments) -> int | None:
        ending = get(arguments)[0 : count(arguments)] if count else [get(arguments)]
        if not any(ending):
            return SUCCESS
        code = call(arguments)
        for handle in ending:
            if entry := handles.entries.get(handle):
                _announce_end(entry, arguments[0])
                handles.release(entry)
        return code

    return release


def _resetting_pool(call: Call, arguments: Arguments) -> int | None:
    code = call(arguments)
    pool = handles.entries[arguments[1]]
    for entry in pool.owned:
        _announce_end(entry, arguments[0])
    handles.release_owned(pool)
    return code


def _beginning(call: Call, arguments: Arguments) -> int | None:
    code = call(arguments)
    handles.entries[arguments[0]].error = SUCCESS
    return code


def _ending(call: Call, arguments: Arguments) -> int | None:
    entry = handles.entries.get(arguments[0])
    return entry.error if entry and entry.error else call(arguments)


def _creating_instance(call: Call, arguments: Arguments) -> int | None:
    code, info = call(arguments), structs.Struct.at("VkInstanceCreateInfo", arguments[0])
    if code == SUCCESS:
        requested = info.pApplicationInfo.apiVersion if info.pApplicationInfo else 0
        enabled = registry.present(requested, info.ppEnabledExtensionNames)
        handles.entries[arguments[2][0]].enabled = enabled & advertised.EVERYTHING
    return code


def _creating_device(call: Call, arguments: Arguments) -> int | None:
    code, info = call(arguments), structs.Struct.at("VkDeviceCreateInfo", arguments[1])
    if code == SUCCESS and (instance := handles.entries[arguments[0]].owner):
        enabled = instance.enabled.union(info.ppEnabledExtensionNames)
        handles.entries[arguments[3][0]].enabled = enabled
    return code


# Commands that change what the boundary knows about a handle.
BOOKKEEPING = {
    "vkResetDescriptorPool": _resetting_pool,
    "vkBeginCommandBuffer": _beginning,
    "vkEndCommandBuffer": _ending,
    "vkCreateInstance": _creating_instance,
    "vkCreateDevice": _creating_device,
}


def _plan(command: str) -> Call:
    call = _marshalled(command)
    if command.startswith(("vkDestroy", "vkFree")):
        return _releasing(command, call)
    return functools.partial(BOOKKEEPING[command], call) if command in BOOKKEEPING else call


def arguments_in_progress() -> Arguments:
    """Of this thread's innermost call. They are read from its stack, so no call pays for that."""
    frame: FrameType | None = sys._getframe()  # noqa: SLF001
    while frame:
        if frame.f_globals is globals() and frame.f_code.co_name in ("serve", "fail"):
            return tuple(frame.f_locals["arguments"])
        frame = frame.f_back
    return ()


def _c_type(field: Field) -> str:
    return registry.SCALARS.get(field.type, field.type) + "*" * (field.pointers + len(field.shape))


@functools.cache
def callback(command: str) -> Any:
    """The C function behind a command's gate. The cache keeps it alive."""
    result_type = registry.result_type(command)
    returns = result_type != "void"
    failure = results.UNKNOWN if result_type == "VkResult" else 0 if returns else None
    call: Call | None = None

    def fail(error: BaseException, arguments: Arguments) -> int | None:
        is_recorded = command.startswith("vkCmd") and arguments
        entry = handles.entries.get(arguments[0]) if is_recorded else None
        code = results.report(command, error, follows_another=bool(entry and entry.error))
        if entry:
            entry.error = entry.error or code
        deliver()
        return code if failure else failure

    def make_plan() -> Call:
        nonlocal call
        call = plan = _plan(command)
        return plan

    def forget_plan() -> None:
        nonlocal call
        call = None

    _forget_plan[command] = forget_plan

    def serve(*arguments: Any) -> int | None:
        try:
            code = (call or make_plan())(arguments)
            if undelivered:
                deliver()
        except BaseException as error:
            return fail(error, arguments)
        return (code or SUCCESS) if returns else None

    def escaped(kind: object, error: BaseException, traceback: Any) -> int | None:
        # A pending Ctrl-C is raised on entry to `serve`, before its `try`.
        return fail(error, traceback.tb_frame.f_locals.get("arguments", ()) if traceback else ())

    parameters = ", ".join(map(_c_type, registry.fields(command)))
    signature = f"{registry.SCALARS.get(result_type, 'void')}({parameters})"
    return ffi.callback(signature, serve, error=failure, onerror=escaped)
