"""LangChain and LangGraph."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, NoReturn

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool, ToolException
from langchain_core.tools import Tool as SingleInput
from pydantic_core import to_jsonable_python

from ..._approvals import ApprovalRequest
from ..._errors import ToolError
from ..._gate.direct import NotCalled
from ..._sandbox.sandbox import config_of
from ...tools._frameworks.context import called_by, context_of
from ...tools._frameworks.langchain import ONE_TEXT, Injected, Reading, Step
from ...tools._frameworks.native import Native, data_in
from ...tools._prepared import Params
from ...tools._tool import Tool
from .._replies import Replier, Reply, reply_of
from . import langgraph
from .langgraph_steps import Place

if TYPE_CHECKING:
    from .guard import Guard


class _Plan(NamedTuple):
    replier: Replier
    step: Step
    place: Place
    run_id: str | None


def as_tool(name: str, description: str, schema: dict[str, Any], for_thread: Callable[[object], Replier]) -> BaseTool:
    """`for_thread` gets the `thread_id` of each call's config, or None."""

    def plan(config: RunnableConfig, runtime: Any, loop: asyncio.AbstractEventLoop | None) -> _Plan:
        replier, step = for_thread(_thread_of(config)), Step(_if_a_runtime(runtime), [])
        place = Place(config, step.runtime, loop)
        is_named = config_of(replier.sandbox).journal and place.has_its_own_step()
        return _Plan(replier, step, place, place.name if is_named else None)

    @contextmanager
    def serving(step: Step, may_wait: bool) -> Iterator[None]:
        with called_by("langchain", step, may_wait), langgraph.answers_used_once() if may_wait else nullcontext():
            yield

    # LangGraph fills an argument of the name `runtime`.
    def run(config: RunnableConfig, runtime: Annotated[Any, InjectedToolArg] = None, **arguments: Any) -> Any:
        replier, step, place, run_id = plan(config, runtime, None)
        may_wait = run_id is not None and place.may_wait()
        with serving(step, may_wait):
            reply = replier.reply(arguments, run_id=run_id)
            while run_id and may_wait and (waiting := _waiting_in(reply)):
                reply = reply_of(replier.sandbox.resume(run_id, langgraph.answers_to(waiting)))
        place.note_the_call()
        return _text(reply), step.artifacts or None

    async def run_async(
        config: RunnableConfig, runtime: Annotated[Any, InjectedToolArg] = None, **arguments: Any
    ) -> Any:
        replier, step, place, run_id = plan(config, runtime, asyncio.get_running_loop())
        may_wait = run_id is not None and await asyncio.to_thread(place.may_wait)
        with serving(step, may_wait):
            reply = await replier.reply_async(arguments, run_id=run_id)
            while run_id and may_wait and (waiting := _waiting_in(reply)):
                reply = reply_of(await replier.sandbox.resume_async(run_id, langgraph.answers_to(waiting)))
        place.note_the_call()
        return _text(reply), step.artifacts or None

    return StructuredTool(
        name=name,
        description=description,
        args_schema=schema,
        func=run,
        coroutine=run_async,
        handle_tool_error=True,
        response_format="content_and_artifact",
    )


def _waiting_in(reply: Reply) -> dict[str, ApprovalRequest]:
    return {langgraph.id_of(each._question().name): each for each in (reply.result.pending if reply.result else ())}


def _text(reply: Reply) -> str:
    if reply.is_error:
        raise ToolException(reply.text)  # LangChain makes it a message with the status "error".
    return reply.text


def _thread_of(config: RunnableConfig) -> object:
    return config.get("configurable", {}).get("thread_id")


def _if_a_runtime(value: Any) -> Any:
    """Outside LangGraph, nothing keeps a model from sending an argument of that name."""
    return value if Injected(value, False).is_a("ToolRuntime") else None


def tools_in(thing: Any) -> list[Tool]:
    reading = Reading(thing)

    def ready(arguments: Params) -> tuple[BaseTool, Params, Params, langgraph.Attempt]:
        injected, options, attempt = context_of("guarded_langchain")
        return *reading.ready(arguments, injected), options, attempt

    def call(**arguments: Any) -> Any:
        unchecked, given, options, attempt = ready(arguments)
        attempt.begin()
        try:
            result = unchecked.run(given, **options)
        except Exception as error:
            attempt.end(error)
            raise
        attempt.end(None)
        return result

    async def call_async(**arguments: Any) -> Any:
        unchecked, given, options, attempt = ready(arguments)
        if attempt.rests_on_an_answer():
            await asyncio.to_thread(attempt.begin)
        try:
            result = await unchecked.arun(given, **options)
        except Exception as error:
            await asyncio.to_thread(attempt.end, error)
            raise
        attempt.end(None)
        return result

    native = Native(thing.name, thing.description, reading.parameters, call_async if reading.is_async else call)
    return [native.as_it_is()]


def guarded(tool: BaseTool, guard: Guard) -> BaseTool:
    reading = Reading(tool)
    shown = reading.parameters.schema.get("properties", {})
    # An argument that is hidden in another way is injected by nobody, so the gate refuses it as unknown.
    injected = {name: each for name, each in reading.injected.items() if not isinstance(each.mark, str | None)}
    runtimes = [name for name, each in injected.items() if each.is_a("ToolRuntime")]
    borrows_runtime = not runtimes and "runtime" not in injected and "runtime" not in shown

    @contextmanager
    def serving(
        tool_input: str | Params, options: Params, loop: asyncio.AbstractEventLoop | None
    ) -> Iterator[tuple[Guard, Params]]:
        config, call_id = ensure_config(options.get("config")), options.get("tool_call_id")
        guard.serve(_thread_of(config))
        arguments = {next(iter(shown), ""): tool_input} if isinstance(tool_input, str) else dict(tool_input)
        runtime = arguments.pop("runtime", None) if borrows_runtime else runtimes and arguments.get(runtimes[0])
        place = Place(config, _if_a_runtime(runtime), loop)
        attempt = langgraph.Attempt(place, config, guard.config.approver)
        filled = {name: arguments.pop(name) for name in injected if name in arguments}
        filled |= {name: call_id for name, each in injected.items() if each.is_a("InjectedToolCallId")}

        with called_by("guarded_langchain", (filled, options, attempt)):
            # A host that invokes a tool itself may pass dates and models.
            as_json = to_jsonable_python(arguments, inf_nan_mode="constants")
            try:
                yield guard.asking(attempt.ask) if place.is_saved else guard, as_json
            except NotCalled as refusal:
                raise NotCalled(refusal.code, f"{refusal}{attempt.remark}") from None

    def denial(refusal: NotCalled, call_id: str | None) -> Any:
        if call_id is None:
            raise ToolException(str(refusal)) from None
        return ToolMessage(str(refusal), tool_call_id=call_id, name=tool.name, status="error")

    def only_annotations(*_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("a guarded tool is called through invoke or ainvoke")

    # LangGraph reads what to inject from the annotations of `func`.
    only_annotations.__annotations__ = {
        name: each.mark if each.is_a("ToolRuntime") else Annotated[Any, each.mark] for name, each in injected.items()
    }
    if borrows_runtime:
        only_annotations.__annotations__["runtime"] = Annotated[Any, InjectedToolArg]

    # The tool and the guard are held by a closure, since LangChain copies and serialises a tool's fields.
    class Guarded(StructuredTool):
        def run(self, tool_input: str | Params, *_: Any, **options: Any) -> Any:
            try:
                with serving(tool_input, options, None) as (own, arguments):
                    return own.call(tool.name, arguments, _data)
            except NotCalled as refusal:
                return denial(refusal, options.get("tool_call_id"))

        async def arun(self, tool_input: str | Params, *_: Any, **options: Any) -> Any:
            try:
                with serving(tool_input, options, asyncio.get_running_loop()) as (own, arguments):
                    return await own.call_async(tool.name, arguments, _data)
            except NotCalled as refusal:
                return denial(refusal, options.get("tool_call_id"))

    settings = {name: getattr(tool, name) for name in BaseTool.model_fields}
    if tool.args_schema is None:
        settings["args_schema"] = ONE_TEXT if isinstance(tool, SingleInput) else tool.get_input_schema()
    return Guarded(**settings, func=only_annotations, coroutine=only_annotations)


def _data(answer: Any) -> Any:
    if not isinstance(answer, ToolMessage):
        return answer
    if answer.status == "error":
        raise ToolError(answer.text)
    return data_in(answer.content)
