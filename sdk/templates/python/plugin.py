from typing import Annotated

import dsh


@dsh.tool
def hello(name: Annotated[str, "Whom to greet."]) -> str:
    """Greets someone."""
    return f"Hello, {name}!"
