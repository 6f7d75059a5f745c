"""An OpenID Connect provider on loopback. It signs in whoever `provider.claims` describes, without asking."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT_ID, CLIENT_SECRET = "ridgeline", "$a secret that is long enough to sign with"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        if provider.is_down:
            self.answer(503, {})
        elif address.path == "/.well-known/openid-configuration":
            endpoints = {
                f"{name}_endpoint": f"{provider.url}/{name}" for name in ("authorization", "token", "userinfo")
            }
            self.answer(200, {"issuer": provider.url, "jwks_uri": f"{provider.url}/keys", **endpoints})
        elif address.path == "/authorization":
            asked, code = dict(parse_qsl(address.query)), secrets.token_hex()
            provider.grants[code] = asked
            outcome = {"code": code} if provider.claims else {"error": "access_denied"}
            self.answer(302, {}, Location=f"{asked['redirect_uri']}?{urlencode(outcome | {'state': asked['state']})}")
        elif address.path == "/userinfo" and self.headers["Authorization"] == f"Bearer {provider.access_token}":
            self.answer(200, provider.claims)
        else:
            self.answer(404, {})

    def do_POST(self):
        provider, sent = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        grant = provider.grants.pop(sent["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(sent["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (sent["client_secret"], proof) != (CLIENT_SECRET, grant.get("code_challenge")):
            self.answer(400, {"error": "invalid_grant"})
            return
        claims = {"iss": provider.url, "aud": CLIENT_ID, "sub": provider.claims["sub"], "exp": time.time() + 60}
        id_token = jwt.encode(claims | provider.in_token, CLIENT_SECRET)
        self.answer(200, {"access_token": provider.access_token, "token_type": "Bearer", "id_token": id_token})

    def answer(self, status, body, **headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json", "Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def running_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as provider:
        provider.url, provider.access_token = f"http://127.0.0.1:{provider.server_port}", secrets.token_hex()
        provider.claims, provider.in_token, provider.grants, provider.is_down = {}, {}, {}, False
        provider.environment = {
            "RIDGELINE_OIDC_ISSUER": provider.url,
            "RIDGELINE_OIDC_CLIENT_ID": CLIENT_ID,
            "RIDGELINE_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "RIDGELINE_OIDC_NAME": "Company ID",
            "NO_PROXY": "127.0.0.1",
        }
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        yield provider
        provider.shutdown()
