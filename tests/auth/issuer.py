"""An issuer of tokens, on loopback."""

import json
import threading
import time
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives.asymmetric import ec


class Issuer:
    """An OpenID or OAuth issuer on loopback."""

    def __init__(self, url):
        self.url, self.up, self.fetches = url, True, 0
        self.discovery = "/tenant/.well-known/openid-configuration"
        self.instead = {}
        """Documents to serve in place of the right ones, by path."""
        self.token_url, self.lifetime, self.grants = f"{url}/token", 3600, []
        self.rotate("first")

    def rotate(self, key_id):
        self.key_id, self.key = key_id, ec.generate_private_key(ec.SECP256R1())

    def document(self, path):
        if path == self.discovery:
            return {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        if path != "/tenant/keys":
            return None
        self.fetches += 1
        key = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        return {"keys": [{**key, "kid": self.key_id}]}

    def token(self, key=None, algorithm="ES256", **changes):
        claims = {"iss": self.url, "aud": "stock", "sub": "alice", "exp": time.time() + 300}
        claims = {k: v for k, v in (claims | {"scope": "read write"} | changes).items() if v}
        key = None if algorithm == "none" else key or self.key
        return jwt.encode(claims, key, algorithm, {"kid": self.key_id})

    def grant(self, form, authorization):
        """For the client `desk`: its own token, or one for a user (RFC 8693)."""
        if authorization != f"Basic {b64encode(b'desk:desk-secret').decode()}":
            return 401, {"error": "invalid_client"}
        self.grants.append(form["grant_type"])
        claims = {"sub": "desk", "aud": "books", "scope": form.get("scope")}
        if form["grant_type"] != "client_credentials":
            assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:token-exchange"
            assert form["subject_token_type"] == "urn:ietf:params:oauth:token-type:access_token"
            user = jwt.decode(
                form["subject_token"], self.key.public_key(), "ES256", audience="desk"
            )
            claims = {"sub": user["sub"], "aud": form["audience"], "act": {"sub": "desk"}}
        token = {"access_token": self.token(**claims), "token_type": "Bearer"}
        return 200, token | {"expires_in": self.lifetime}


@contextmanager
def running_issuer():
    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            document = issuer.up and issuer.document(self.path)
            self.send_response(200 if document else 404 if issuer.up else 500)
            self.end_headers()
            document = issuer.instead.get(self.path, document)
            self.wfile.write(json.dumps(document).encode())

        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
            status, reply = issuer.grant(form, self.headers["authorization"])
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        issuer = Issuer(f"http://127.0.0.1:{server.server_port}/tenant")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield issuer
        server.shutdown()
