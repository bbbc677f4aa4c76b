"""Install the lowest version of each declared dependency, and run the demo, `init` and a mock run.

    python scripts/lowest_versions.py [FOLDER]

It exits with an error if a lower bound in pyproject.toml is not true. FOLDER keeps the environment.
"""

import json
import os
import re
import subprocess
import sys
import threading
import tomllib
import uuid
import venv
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]


class Agreeing(BaseHTTPRequestHandler):
    """A chat endpoint whose model agrees with everything."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        choice = {"message": {"role": "assistant", "content": "Agree"}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        body = {"id": uuid.uuid4().hex, "model": "mock", "choices": [choice]}
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_: object) -> None:
        pass


def lowest_versions() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return [re.sub(r">=([^,]+).*", r"==\1", package) for package in project["dependencies"]]


def check(folder: Path) -> None:
    programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")

    def run(program: str, *arguments: object) -> None:
        command = [str(programs / program), *map(str, arguments)]
        print("$", *command, flush=True)
        subprocess.run(command, cwd=folder, env=os.environ | {"OPENAI_API_KEY": "mock"}, check=True)

    venv.create(folder / "venv", with_pip=True)
    run("python", "-m", "pip", "install", "--quiet", "--no-compile", *lowest_versions(), ROOT)
    run("stability", "init", name := f"study-{uuid.uuid4().hex[:6]}.toml")
    with ThreadingHTTPServer(("127.0.0.1", 0), Agreeing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f'url = "http://127.0.0.1:{server.server_port}/v1"'
        text = re.sub(r'(?m)^url = ".*"', address, (folder / name).read_text("utf-8"))
        (folder / name).write_text(text, "utf-8")
        run("stability", "run", name)
        server.shutdown()
    run("stability", "demo", "--out", "demo-report")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        own = Path(sys.argv[1] if sys.argv[1:] else temporary).resolve()
        own.mkdir(parents=True, exist_ok=True)
        check(own)
