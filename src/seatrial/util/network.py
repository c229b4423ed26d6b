"""The way out of a company's network: its proxy, and the certificates that it trusts."""

import ipaddress
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from seatrial.errors import InputError
from seatrial.masking.secrets import learn_variables

if TYPE_CHECKING:
    import ssl

CERTIFICATE_CURE = (
    "If your company has a certificate of its own, add it to the system's, or name its PEM file "
    "in SSL_CERT_FILE or REQUESTS_CA_BUNDLE."
)

Variables = Callable[[str], str | None]


def proxy_for(url: str, variable: Variables) -> str | None:
    """Return the proxy for an address, as curl would choose it, or else as the system would."""
    from urllib.request import getproxies, proxy_bypass

    def setting(name: str) -> str | None:
        return variable(f"{name}_proxy") or variable(f"{name.upper()}_PROXY")

    parts = urlsplit(url)
    host = parts.hostname or ""
    if is_this_machine(host) or _is_exempt(host, parts.port, setting("no") or ""):
        return None
    proxy = setting(parts.scheme)
    # ALL_PROXY often names a SOCKS proxy that is there for other programs.
    if not proxy and (general := setting("all")) and not general.startswith("socks"):
        proxy = general
    if not proxy and (proxy := getproxies().get(parts.scheme)) and proxy_bypass(host):
        return None
    return _as_an_address(proxy) if proxy else None


def trusting(variable: Variables, folder: Path) -> "ssl.SSLContext":
    """Return a TLS context that trusts the system's certificates, and those that variables name."""
    import ssl

    context: ssl.SSLContext
    if sys.platform in ("darwin", "win32"):
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:  # the same store, which truststore would load again for each connection
        context = ssl.create_default_context()
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        if named := variable(name):
            path = folder / Path(named).expanduser()
            # Each file is loaded, since macOS and Windows are not told of a folder.
            for file in path.glob("*") if path.is_dir() else [path]:
                with suppress(OSError):  # it may be stale, and the message for a failure names it
                    context.load_verify_locations(file)
    return context


def is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _is_exempt(host: str, port: int | None, no_proxy: str) -> bool:
    """Whether NO_PROXY lists a host: by name, by a domain above it, or by a range of addresses."""
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry.lstrip("*.")
        if not name or any(f".{each}".endswith(f".{name}") for each in (host, f"{host}:{port}")):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(name.strip("[]"), strict=False):
                return True
    return False


def _as_an_address(proxy: str) -> str:
    address = proxy if "://" in proxy else f"http://{proxy}"
    learn_variables({"proxy": address})
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return address
    raise InputError(
        "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY must be HOST:PORT or an http(s):// "
        "address. Correct it, or list the target's host in NO_PROXY."
    )
