"""An npm registry on loopback. Each folder NAME@VERSION of the given folder is a release.

A release whose folder has a file `TAMPER` is served with other bytes than its integrity hash says.
"""

import base64
import gzip
import hashlib
import io
import json
import sys
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER, PORT = Path(sys.argv[1]), int(sys.argv[2])


def archive(release: Path) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.add(release, "package")
    return gzip.compress(packed.getvalue(), mtime=0)


def listing(name: str) -> bytes | None:
    versions = {}
    for release in sorted(FOLDER.glob(f"{name}@*")):
        digest = base64.b64encode(hashlib.sha512(archive(release)).digest()).decode()
        dist = {"tarball": f"http://127.0.0.1:{PORT}/-/{release.name}", "integrity": f"sha512-{digest}"}
        versions[release.name.partition("@")[2]] = {"dist": dist}
    return json.dumps({"dist-tags": {"latest": max(versions)}, "versions": versions}).encode() if versions else None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        release = FOLDER / self.path.removeprefix("/-/")
        if self.path.startswith("/-/"):
            body = archive(release) + (b"\0" if (release / "TAMPER").exists() else b"")
        else:
            body = listing(self.path[1:])
        self.send_response(200 if body else 404)
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_: object) -> None:
        pass


ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
