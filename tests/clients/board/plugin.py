import asyncio
import json
from dataclasses import dataclass

import dsh


@dataclass
class Config:
    file: str
    server: str
    heading: str = "Notes"


config = dsh.config(Config)
counts = {"ticks": 0, "changes": 0}


def count(name):
    counts[name] += 1


@dsh.start
async def begin():
    dsh.every(0.01, lambda: count("ticks"))
    await dsh.watch(config.file, lambda: count("changes"))


@dsh.panel("Board")
async def board(action, values):
    if action == "add":
        await dsh.store.set(f"note/{values['text']}", values["stars"])
    if action == "clear":
        for key in await dsh.store.keys("note/"):
            await dsh.store.remove(key)
    rows = [[key, await dsh.store.get(key)] for key in await dsh.store.keys("note/")]
    schema = {"properties": {"text": {"type": "string"}, "stars": {"type": "integer"}}}
    return [
        {"type": "text", "text": config.heading},
        {"type": "table", "columns": ["Note", "Stars"], "rows": rows},
        {"type": "form", "label": "Add", "action": "add", "schema": schema, "values": {"stars": 1}},
        {"type": "buttons", "buttons": [{"label": "Clear", "action": "clear"}]},
    ]


async def tidy(folder):
    await dsh.rename_file(f"{folder}/old", f"{folder}/new")
    await dsh.remove_file(f"{folder}/gone")


@dsh.route
async def answer(request):
    # A request's own context may not write.
    if request["target"] == "/tidy":
        dsh.spawn(lambda: tidy(request["body"]))
    if request["target"] != "/echo":
        return {"status": 201, "body": json.dumps(counts | request)}
    await asyncio.sleep(0.01)
    async with dsh.connect(config.server.replace("http", "ws")) as socket:
        await socket.send(request["body"])
        return {"body": await socket.receive()}
