"""A stand-in for Hugging Face on loopback. `hub.configs` maps an id to the bytes of its config.json.

`hub.quant_configs` maps one to the bytes of its hf_quant_config.json, or to the status that it is answered with.
"""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

TOKEN = "hf_accepted"
QUANT_CONFIG = "/resolve/main/hf_quant_config.json"
MODELOPT_FILE = {"producer": {"name": "modelopt"}, "quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}}
MODELOPT_MERGED = {"quantization_config": {"quant_method": "modelopt", **MODELOPT_FILE["quantization"]}}
REFUSALS = {
    "lab/gated": (401, "GatedRepo"),
    "lab/only-gguf": (404, "EntryNotFound"),
    "lab/forbidden": (403, ""),
    "lab/broken": (503, ""),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, repo_id = self.server, self.path.strip("/").removesuffix("/resolve/main/config.json")
        hub.paths.append(self.path)
        if repo_id.endswith(QUANT_CONFIG):
            held = hub.quant_configs.get(repo_id.removesuffix(QUANT_CONFIG), 404)
            self.answer(*((held, {}) if isinstance(held, int) else (200, {}, held)))
        elif repo_id == "lab/slow":
            hub.closing.wait()
        elif repo_id == "lab/renamed":
            self.answer(307, {"Location": "/lab/tiny/resolve/main/config.json"})
        elif repo_id in REFUSALS and self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, code = REFUSALS[repo_id]
            self.answer(status, {"X-Error-Code": code})
        elif repo_id in hub.configs:
            self.answer(200, {}, hub.configs[repo_id])
        else:
            self.answer(401, {"X-Error-Code": "RepoNotFound"})

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def running_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.configs, server.quant_configs, server.paths, server.closing = {}, {}, [], threading.Event()
        address = f"http://127.0.0.1:{server.server_port}"
        server.environment = {"HF_ENDPOINT": address, "HF_TOKEN": "hf_other", "NO_PROXY": "127.0.0.1"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def hub(monkeypatch):
    with running_hub() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        yield server
