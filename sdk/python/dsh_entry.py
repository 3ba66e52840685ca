"""The build runs this module once. The component starts from a snapshot of the memory that it leaves."""

import importlib
import json
from pathlib import Path

from dsh import _bindings, _exports

here = Path(__file__).parent
_bindings.load(json.loads((here / "interfaces.json").read_text()))
importlib.import_module("plugin")
globals().update(_exports.classes())
(here / "manifest.json").write_text(json.dumps(_exports.manifest()))
