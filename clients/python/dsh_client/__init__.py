"""Drives `dsh --profile sdk`.

    with Harness(cwd="my-project") as dsh:
        print(dsh.run("fix the failing test").text)
"""

import json
import os
import subprocess
import threading
import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypedDict

GRACE_SECONDS = 10


class Event(TypedDict):
    """One line of a session's log."""

    type: str
    seq: int
    time: int
    data: Any


class Approval(TypedDict):
    sessionId: str
    toolName: str
    reason: str | None
    detail: str | None


@dataclass(frozen=True)
class Result:
    session_id: str
    text: str
    """The text of the last reply that had any text."""
    outcome: str
    """How the last turn ended: `completed`, `aborted`, `max-tokens` or `blocked`."""
    events: list[Event]


class HarnessError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Harness:
    """One process. It runs one prompt at a time; only `cancel` may be called meanwhile, also from another thread."""

    def __init__(
        self,
        *,
        cwd: str | os.PathLike[str] = ".",
        provider: str | None = None,
        model: str | None = None,
        approve: Callable[[Approval], bool] | None = None,
        command: Sequence[str] = ("dsh", "--profile", "sdk"),
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Without `approve`, whatever needs an approval is refused."""
        self._approve = approve
        self._process = subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._write_lock = threading.Lock()
        self._notifications: deque[Any] = deque()
        params = {"cwd": os.path.abspath(cwd), "provider": provider, "model": model, "approvals": approve is not None}
        try:
            self._request("initialize", params)
        except BaseException:
            self.close()
            raise

    def run(self, text: str, session_id: str | None = None, on_event: Callable[[Event], object] | None = None) -> Result:
        """Returns once the agent is idle. An existing `session_id` continues that session. A failed turn raises."""
        session_id = session_id or f"session-{uuid.uuid4()}"
        prompt = {"sessionId": session_id, "contentBlocks": [{"type": "text", "text": text}]}
        message_id = self._request("session/prompt", prompt)["messageId"]
        events: list[Event] = []
        while True:
            params = (self._notifications.popleft() if self._notifications else self._receive()).get("params", {})
            if params.get("sessionId") != session_id:
                continue
            if events and params.get("status") == "idle":
                return _result(session_id, events)
            if (event := params.get("event")) and (events or _inserts(event, message_id)):
                events.append(event)
                if on_event:
                    on_event(event)

    def cancel(self, session_id: str) -> None:
        self._send({"method": "session/cancel", "params": {"sessionId": session_id}})

    def close_session(self, session_id: str) -> None:
        """Stores the session and releases it for other processes."""
        self._request("session/close", {"sessionId": session_id})

    def close(self) -> None:
        try:
            self._process.communicate(timeout=GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(self, method: str, params: object) -> Any:
        request_id = str(uuid.uuid4())
        self._send({"id": request_id, "method": method, "params": params})
        while (message := self._receive()).get("id") != request_id:
            self._notifications.append(message)
        if error := message.get("error"):
            raise HarnessError(error["data"]["code"], error["message"])
        return message["result"]

    def _send(self, message: dict[str, object]) -> None:
        assert self._process.stdin
        with self._write_lock:
            self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process.stdout
        for line in self._process.stdout:
            message = json.loads(line)
            if message.get("method") != "session/approve":
                return message
            self._send({"id": message["id"], "result": {"allow": bool(self._approve and self._approve(message["params"]))}})
        raise HarnessError("CLOSED", f"dsh ended with exit code {self._process.wait()}")


def _inserts(event: Event, message_id: str) -> bool:
    return event["type"] == "agent/inbox/spliced" and any(each["id"] == message_id for each in event["data"]["inserted"])


def _result(session_id: str, events: list[Event]) -> Result:
    text, reason = "", {"kind": "aborted"}
    for event in events:
        if event["type"] == "assistant/message":
            blocks = event["data"]["message"]["content"]
            text = "".join(block["text"] for block in blocks if block["type"] == "text") or text
        elif event["type"] == "turn/end":
            reason = event["data"]["reason"]
    failure: Any = reason.get("error")
    if failure:
        raise HarnessError(failure["code"], failure["message"])
    return Result(session_id, text, reason["kind"], events)
