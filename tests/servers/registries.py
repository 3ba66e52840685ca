"""Serves one package each for pip, npm and cargo, at the address and port that it is given."""

import hashlib
import io
import json
import sys
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ADDRESS, PORT = sys.argv[1], int(sys.argv[2])
URL = f"http://{ADDRESS}:{PORT}"


def tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def wheel():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("greeting.py", "print('from pip')")
        archive.writestr("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        archive.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("greeting-1.0.dist-info/RECORD", "")
    return packed.getvalue()


NPM = {"name": "greeting", "version": "1.0.0", "dist": {"tarball": f"{URL}/npm/greeting.tgz"}}
CRATE = tar(
    {
        "greeting-1.0.0/Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\nedition = "2021"\n',
        "greeting-1.0.0/src/lib.rs": 'pub const TEXT: &str = "from cargo";',
    }
)
INDEX = {"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(CRATE).hexdigest()}
FILES = {
    "/pip/greeting/": b'<a href="/pip/greeting-1.0-py3-none-any.whl">greeting-1.0-py3-none-any.whl</a>',
    "/pip/greeting-1.0-py3-none-any.whl": wheel(),
    "/npm/greeting": json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": NPM}, **NPM}).encode(),
    "/npm/greeting.tgz": tar({"package/package.json": json.dumps(NPM), "package/index.js": "console.log('from npm')"}),
    "/cargo/config.json": json.dumps({"dl": f"{URL}/cargo/crates"}).encode(),
    "/cargo/gr/ee/greeting": json.dumps(INDEX).encode(),
    "/cargo/crates/greeting/1.0.0/download": CRATE,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = FILES.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("content-type", "text/html" if self.path.endswith("/") else "application/octet-stream")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer((ADDRESS, PORT), Handler).serve_forever()
