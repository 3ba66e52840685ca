"""An agent loop: ask the model, run its calls one by one, and repeat. All that the model is sent is logged first.

It leaves out what the bundled loop adds: parallel calls, and the events on which retry and compaction depend.
"""

import itertools
import uuid
from dataclasses import dataclass
from typing import Any

import dsh

Record = dict[str, Any]

drivers, log, store = dsh.use("agent/drivers"), dsh.use("session/log"), dsh.use("session/store")
llm, chunks = dsh.use("llm"), dsh.use("llm/chunks")
prompts, executor = dsh.use("system-prompt"), dsh.use("tools/executor")


def message(role: str, source: Record, content: list[Record]) -> Record:
    return {"id": str(uuid.uuid4()), "role": role, "source": source, "content": content}


@dataclass
class Turn:
    agent: str
    cwd: str | None
    config: Record
    number: int

    async def append(self, kind: str, data: Any) -> None:
        is_shown = kind in ("user-message", "assistant-message", "tool-result")
        await store.append(self.agent, [{"data": {kind: data}, "surface": "append" if is_shown else None}])

    async def run(self) -> Any:
        """Returns the reason that the turn ended."""
        for step in itertools.count(1):
            at = {"turn": self.number, "step": step}
            await self.append("step-start", at)
            try:
                reason = await self.step(at)
            except dsh.Error as error:
                reason = {"error": {"code": error.code, "message": error.message}}
            await self.append("step-end", at)
            if dsh.is_cancelled():
                return {"aborted": await drivers.why_cancelled(self.agent)}
            if reason:
                return reason
        return None

    async def step(self, at: Record) -> Any:
        for claimed in await drivers.claim(self.agent, self.number, at["step"] == 1):
            await self.append("user-message", claimed)
        reply, usage = await self.ask()
        await self.append("assistant-message", {"at": at, "message": reply, "usage": usage})
        calls = [block["tool-call"] for block in reply["content"] if "tool-call" in block]
        for call in calls:
            await self.append("tool-call", {"at": at, "call": call})
            outcome = await executor.execute(call | {"agent": self.agent, "cwd": self.cwd})
            block = {"call_id": call["id"], "content": outcome["content"], "is_error": outcome["error"] is not None}
            result = message("user", {"tool": call["id"]}, [{"tool-result": block}])
            await self.append(
                "tool-result", {"at": at, "message": result, "error": outcome["error"], "meta": outcome["meta"]}
            )
        return None if calls or await drivers.is_steered(self.agent) else "completed"

    async def ask(self) -> tuple[Record, Record | None]:
        variables = {"cwd": self.cwd or "", "model": self.config["model"], "provider": self.config["provider"]}
        prompt = await prompts.build(self.agent, [{"name": name, "text": text} for name, text in variables.items()])
        config = (await llm.describe(self.config))["config"]
        request = {"config": config, "system": prompt["system"], "tools": prompt["tools"]}
        await self.log_header(request | {"adapter_defaults": []})
        stream = await llm.open(request | {"history": await log.history(self.agent), "session": self.agent})
        blocks, usage = [], None
        while batch := await chunks.next(stream):
            for chunk in batch:
                match chunk:
                    case {"block-end": {"block": block}}:
                        blocks.append(block)
                    case {"usage": counted}:
                        usage = counted
                    case {"finish": {"reason": {"error": failure} | {"aborted": failure}}}:
                        raise dsh.Error(failure["code"], failure["message"])
        return message(
            "assistant", {"model": {"provider": config["provider"], "model": config["model"]}}, blocks
        ), usage

    async def log_header(self, header: Record) -> None:
        last = await log.latest(self.agent, "request/header")
        if last is None or last["data"]["request-header"]["header"] != header:
            await self.append("request-header", {"header": header, "reason": "change" if last else "initial"})


class Driver:
    async def run_turn(self, agent: Record, number: int) -> str:
        turn = Turn(agent["header"]["id"], agent["header"]["cwd"], agent["config"], number)
        await turn.append("turn-start", number)
        await turn.append("turn-end", {"turn": number, "reason": await turn.run()})
        return "proceed"


@dsh.start
async def install() -> None:
    await drivers.install(dsh.callback("agent/driver", Driver()))
