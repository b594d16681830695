"""The host against guests that break the protocol. They are real WASM modules, which say whatever a test gives them."""

import hashlib
import json
import struct

import pytest
import wasmtime
from hypothesis import given, settings
from hypothesis import strategies as st

from amla_runner._guest import cache as _cache
from amla_runner._guest import protocol as wire
from amla_runner._guest import wasm as _wasm
from tests.runner.helpers import output, sandbox

# It carries out the orders that a test puts in its memory.
# Each is a request's kind (0: the step's answer), a length, and the bytes.
PUPPET = """(module
  (import "amla" "request" (func $request))
  (memory (export "memory") 40)
  (func (export "mailbox") (result i32) (i32.const 16))
  (func (export "reserve") (param i32)
    (i32.store (i32.const 28) (i32.const 65536)) (i32.store (i32.const 32) (i32.const 65536)))
  (func (export "step") (local $at i32) (local $length i32)
    (local.set $at (i32.const 1048576))
    (loop $orders
      (local.set $length (i32.load offset=4 (local.get $at)))
      (i32.store (i32.const 16) (i32.load (local.get $at)))
      (i32.store (i32.const 20) (i32.add (local.get $at) (i32.const 8)))
      (i32.store (i32.const 24) (local.get $length))
      (if (i32.load (local.get $at)) (then
        (call $request)
        (local.set $at (i32.add (local.get $at) (i32.add (local.get $length) (i32.const 8))))
        (br $orders))))))"""
ORDERS_AT = 1 << 20


@pytest.fixture(scope="module")
def puppet():
    return _wasm.compile_module(wasmtime.wat2wasm(PUPPET))


def frame(kind, number=0, payload=b""):
    return wire.HEADER.pack(kind, number, len(payload)) + payload


def change(path, kind="file", **more):
    return wire.CHANGE, json.dumps(
        {"path": path, "kind": kind, "mode": 0, "mtime": 0, "source": None, "stored": True} | more
    ).encode()


END = frame(wire.END)


def obey(puppet, requests, answer, length=None, timeout=60):
    """The result of a run in the puppet, after checking that it harmed nothing."""
    reached = []
    box = sandbox(
        capabilities=[], tool_handler=lambda *call: reached.append(call), limits={"timeout": timeout, "files": 1000}
    )
    box.files.write("kept", "x")
    box._guest.instance = instance = _wasm.Instance(puppet, 1 << 24)
    orders = b"".join(struct.pack("<II", kind, len(data)) + data for kind, data in requests)
    orders += struct.pack("<II", 0, len(answer) if length is None else length) + answer
    instance._memory[ORDERS_AT : ORDERS_AT + len(orders)] = orders
    result = box.execute("")
    str(result).encode()
    assert (reached, box.files.list("/")) == ([], ["tmp", "workspace"])
    if result.undone:
        assert (box.files.list(), output(box, "return 1")) == (["kept"], "1")
    return result


def test_the_puppet_can_end_a_run_properly(puppet):
    result = obey(puppet, [(wire.STDOUT, b"hi")], END)
    assert (result.ok, result.stdout) == (True, "hi")


@settings(max_examples=300)
@given(st.binary(max_size=200))
def test_arbitrary_bytes_as_an_answer_give_a_clean_crash(puppet, answer):
    # With a first byte that is no frame's, so that they cannot happen to be a proper answer.
    assert obey(puppet, [], b"\x07" + answer).error.kind == "crash"
    obey(puppet, [], answer)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(max_size=8)
    | st.sampled_from(["/workspace/kept", "/tmp/x", "file", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
OBJECTS = st.fixed_dictionaries(
    {}, optional=dict.fromkeys(["path", "kind", "mode", "mtime", "source", "stored", "message", "line", "call"], JSON)
)
PAYLOADS = (
    st.binary(max_size=30)
    | (JSON | OBJECTS).map(lambda value: json.dumps(value).encode())
    | st.just(b"/workspace/kept")
)
CHANGES = st.builds(
    change,
    st.text("/.ab\0", max_size=6).map("/tmp".__add__),
    st.sampled_from(["file", "copy", "dir", "attributes", "link", "remove"]),
    source=JSON,
)


@settings(max_examples=400)
@given(
    st.lists(st.tuples(st.integers(1, 10), PAYLOADS) | CHANGES, max_size=4),
    st.lists(st.builds(frame, st.sampled_from([1, 3, 4, 5]), st.integers(0, 1), PAYLOADS), max_size=3),
)
def test_well_framed_nonsense_never_raises_in_the_host(puppet, requests, frames):
    result = obey(puppet, requests, b"".join(frames) + END)
    assert result.ok or result.error.kind in ("crash", "limit", "script", "memory")


@pytest.mark.parametrize(
    ("requests", "answer", "kind"),
    [
        ([], b"", "crash"),
        ([], frame(wire.CALL, 5, b"f\0{}"), "crash"),
        ([], frame(wire.CALL, 0, b"f\0{}"), "crash"),
        ([], frame(wire.WAIT, 0, b"\xff" * 8), "timeout"),
        ([], frame(wire.ERROR, 0, b'{"kind":"denied","message":"","line":null,"call":0}') + END, "script"),
        ([(wire.READ, wire.RANGE.pack(0, 9) + b"/etc/passwd")], END, "crash"),
        ([change("/tmp/a", "copy", source="/etc/passwd")], END, "crash"),
        ([change("/workspace/kept", "remove"), change("/etc/passwd")], END, "limit"),
        ([change("/workspace", "remove")], END, "limit"),
        ([change("/tmp/../etc")], END, "limit"),
        ([change("/tmp/big"), (wire.CONTENT, b"x" * 1000)], END, "limit"),
        ([(wire.CONTENT, b"x")], END, "crash"),
    ],
)
def test_the_host_checks_everything_itself(puppet, requests, answer, kind):
    assert obey(puppet, requests, answer, timeout=1 if kind == "timeout" else 60).error.kind == kind


def test_a_length_past_the_guests_memory_is_a_crash(puppet):
    assert "outside its memory" in obey(puppet, [], b"", length=0xFFFF_FFF0).error.message


def test_the_module_has_one_import_and_its_digest():
    module, wasm = _cache.module(), _cache.GUEST.read_bytes()
    assert [(each.module, each.name) for each in module.imports] == [("amla", "request")]
    functions = {each.name for each in module.exports if isinstance(each.type, wasmtime.FuncType)}
    assert {name for name in functions if not name.startswith("__")} == {"mailbox", "reserve", "step"}
    assert wasm[-32:] == hashlib.sha256(wasm[:-41]).digest()


@pytest.mark.parametrize(("request_kind", "kind"), [(wire.STOP, "memory"), (wire.CATALOG, "crash")])
@pytest.mark.parametrize("room", [0, 65536], ids=["before a step", "inside a request"])
def test_a_request_made_while_making_room_ends_the_run(request_kind, kind, room):
    # Before it asks, it says that its inbox has no room.
    module = f"""(module
      (import "amla" "request" (func $request))
      (memory (export "memory") 4)
      (data (i32.const 100) "memory")
      (func $ask (param i32)
        (i32.store (i32.const 16) (local.get 0)) (i32.store (i32.const 32) (i32.const 0))
        (i32.store (i32.const 20) (i32.const 100)) (i32.store (i32.const 24) (i32.const 6))
        (call $request))
      (func (export "mailbox") (result i32)
        (i32.store (i32.const 28) (i32.const 65536)) (i32.store (i32.const 32) (i32.const {room})) (i32.const 16))
      (func (export "reserve") (param i32) (call $ask (i32.const {request_kind})))
      (func (export "step") (call $ask (i32.const {wire.CATALOG}))))"""
    box = sandbox()
    box._guest.instance = _wasm.Instance(_wasm.compile_module(wasmtime.wat2wasm(module)), 1 << 24)
    assert box.execute("").error.kind == kind
    assert output(box, "return 1") == "1"
