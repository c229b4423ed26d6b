"""A company's network: its own certificate, and a proxy. Both are on loopback."""

import select
import socket
import ssl
import threading
from base64 import b64encode

import pytest
import trustme

from seatrial.util.network import proxy_for

ONE = [{"input": "q", "expected": "yes"}]
HOST = "llm.test"  # only the proxy knows it


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def secure(project, server):
    """A server whose certificate is signed by company.pem."""
    authority = trustme.CA()
    project.write("company.pem", authority.cert_pem.bytes())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", HOST).configure_cert(context)
    with type(server)() as started:
        started.socket = context.wrap_socket(started.socket, server_side=True)
        threading.Thread(target=started.serve_forever, args=[0.01], daemon=True).start()
        yield started
        started.shutdown()


def tunnel_to(port):
    def reply(request):
        with socket.create_connection(("127.0.0.1", port)) as far:
            request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: request.connection, request.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)

    return reply


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_companys_certificate(project, secure, variable):
    project.suite(ONE, secure.target(base_url=secure.url.replace("http:", "https:")))
    refused = project("run", "--json", code=3)
    assert ("is not trusted" in refused.text, "SSL_CERT_FILE" in refused.text) == (True, True)
    assert refused.run["retries"] == 0
    project.write(".env", f"{variable}=company.pem")
    assert project("run", "--json").value("accuracy") == 1


@pytest.mark.parametrize(
    "setting", ["HTTPS_PROXY=http://me:s3cret-word@", "https_proxy=", "ALL_PROXY=http://"]
)
def test_a_tunnel_through_a_proxy(project, server, secure, setting):
    server.reply = tunnel_to(secure.server_port)
    project.write(".env", f"SSL_CERT_FILE=company.pem\n{setting}127.0.0.1:{server.server_port}")
    project.suite(ONE, {"use": "openai:m", "base_url": f"https://{HOST}/v1", "api_key": "key-1234"})
    assert project("run", "--json").value("accuracy") == 1
    (seen,) = server.requests
    assert (seen.method, seen.path, seen.headers["authorization"]) == (
        "CONNECT",
        f"{HOST}:443",
        None,
    )
    if "@" in setting:
        assert b64encode(b"me:s3cret-word").decode() in seen.headers["proxy-authorization"]


def test_a_proxy_that_refuses_is_named_without_its_password(project, server):
    server.reply = lambda request: (407, {})
    project.write(".env", f"HTTPS_PROXY=http://me:s3cret-word@127.0.0.1:{server.server_port}")
    project.suite(ONE, {"use": "openai:m", "base_url": f"https://{HOST}/v1"})
    text = project("run", code=3).text
    assert ("the proxy answered HTTP 407" in text, "s3cret" in text) == (True, False)


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_proxied"),
    [
        ("https://api.test", "", True),
        ("https://api.test", "*", False),
        ("https://a.corp.test", "other, .corp.test", False),
        ("https://notcorp.test", "corp.test", True),
        ("https://10.1.2.3:8443", "10.0.0.0/8", False),
        ("https://11.1.2.3", "10.0.0.0/8", True),
        ("https://api.test:8443", "api.test:8443", False),
        ("https://localhost:8443", "", False),
    ],
)
def test_which_hosts_go_through_the_proxy(url, no_proxy, is_proxied):
    variables = {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy}
    assert proxy_for(url, variables.get) == ("http://proxy.test:3128" if is_proxied else None)
