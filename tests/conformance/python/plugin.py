from dataclasses import dataclass
from typing import Annotated

import dsh


@dataclass
class Config:
    greeting: str
    marks: int = 0


config = dsh.config(Config)
heard = []
dsh.section("probe", lambda: f"The greeting is {config.greeting}.")


@dsh.tool
def greet(name: Annotated[str, "Whom to greet."], loudly: bool = False):
    """Greets someone."""
    return f"{config.greeting}, {name}{'!' * config.marks if loudly else ''}"


@dsh.provide("acme:probe/mirror")
class Mirror:
    def reflect(self, sample):
        if not sample["text"]:
            raise dsh.Error("EMPTY", "there is no text")
        return sample | {"count": sample["count"] + 1}


@dsh.tool
async def reflect(text: str):
    figures = ["point", {"square": 1.5}, {"name-tag": "x"}]
    sample = {
        "text": text,
        "count": 2**40,
        "small": -3,
        "ratio": 0.25,
        "flag": True,
        "letter": "中",
        "color": "dark-blue",
    }
    return await dsh.use("acme:probe/mirror").reflect(
        sample | {"rights": ["read", "run"], "figures": figures, "pair": (7, "b")}
    )


@dsh.tool
async def owner(tool: str):
    return dict(await dsh.use("tools/catalog").owners())[tool]


@dsh.tool
def yaml(text: str):
    return dsh.use("host/yaml").parse(text, "text")


dsh.on("acme:probe/notice")(heard.append)
dsh.on("acme:probe/gather")(heard.append)
dsh.on("acme:probe/vote")(lambda event: None)
dsh.on("acme:probe/vote")(lambda event: f"voted {event}")
dsh.on("acme:probe/veto")(lambda event: f"vetoed {event}")


@dsh.on("acme:probe/shape")
async def wrap(event, next):
    return f"({await next(event + '+')})"


@dsh.on("tools/pre-execute")
async def forbid(call, next):
    return {"deny": "no shell"} if call["name"] == "bash" else await next(call)


@dsh.tool
async def events():
    await dsh.dispatch("acme:probe/notice", "a")
    await dsh.dispatch("acme:probe/gather", "b")
    vote, veto = await dsh.dispatch("acme:probe/vote", "c"), await dsh.dispatch("acme:probe/veto", "d")
    shape = await dsh.dispatch("acme:probe/shape", "e", default=lambda event: f"default {event}")
    return f"{''.join(heard)}; {vote}; {veto}; {shape}"


@dsh.tool
async def post(url: str, body: str):
    response = await dsh.fetch(url, method="POST", headers={"x-probe": "yes"}, body=body)
    return f"{response.status} {response.text}"


@dsh.tool
async def copy(source: str, target: str):
    await dsh.write_file(target, await dsh.read_text(source) + "!")
    return "copied"


@dsh.tool
async def note(text: str):
    await dsh.append("probe/note", {"text": text})
    return "noted"


def explode(reason):
    raise ValueError(f"as asked: {reason}")


@dsh.tool
def crash(reason: str):
    explode(reason)
