"""How a tool's name is written in JavaScript."""

from __future__ import annotations

_KEYWORDS = """
    arguments async await break case catch class const continue debugger default delete do else enum export extends
    false finally for function if implements import in instanceof interface let new null package private protected
    public return static super switch this throw true try typeof var void while with yield
"""
# What every object has, the global one too.
_INHERITED = """
    __proto__ __defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__ constructor hasOwnProperty
    isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf
"""
_LANGUAGE = """
    AggregateError Array ArrayBuffer AsyncDisposableStack Atomics BigInt BigInt64Array BigUint64Array Boolean DataView
    Date DisposableStack Error EvalError FinalizationRegistry Float16Array Float32Array Float64Array Function Infinity
    Int16Array Int32Array Int8Array InternalError Intl Iterator JSON Map Math NaN Number Object Promise Proxy
    RangeError ReferenceError Reflect RegExp Set SharedArrayBuffer String SuppressedError Symbol SyntaxError TypeError
    URIError Uint16Array Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakRef WeakSet decodeURI decodeURIComponent
    encodeURI encodeURIComponent escape eval globalThis isFinite isNaN parseFloat parseInt undefined unescape
"""
# Without fetch, which is a common name for a tool and in the guest only says that there is no network.
_GUEST = """
    AbortController AbortSignal Blob Buffer CustomEvent DOMException Event EventTarget File TextDecoder TextEncoder URL
    URLSearchParams WebSocket XMLHttpRequest __dirname __filename atob btoa clearImmediate clearInterval clearTimeout
    console crypto exports fs global module performance process queueMicrotask require setImmediate setInterval
    setTimeout shell structuredClone tools
"""
RESERVED = frozenset((_KEYWORDS + _INHERITED + _LANGUAGE + _GUEST).split())


def is_bare(segment: str) -> bool:
    """Whether a first segment becomes a global. It is under `tools` in any case."""
    return segment.isidentifier() and segment not in RESERVED


def javascript_name(method: str) -> str:
    """`shop.refund`, `tools.delete` or `tools["get-x"]`, for a canonical name."""
    segments = method.split("/")
    start = segments.pop(0) if is_bare(segments[0]) else "tools"
    return start + "".join(f".{each}" if each.isidentifier() else f'["{each}"]' for each in segments)


def example_of(pattern: str) -> str:
    """A name that `pattern` matches and that no other pattern is likely to spell out."""
    return pattern.replace("**", "*").replace("*", "NAME")
