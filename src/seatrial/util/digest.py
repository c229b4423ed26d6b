"""Short hashes of plain data. Baselines hold them, so the recipe can never change."""

from hashlib import blake2b

import msgspec

_encode = msgspec.json.Encoder(order="sorted").encode


def digest(value: object, length: int = 16) -> str:
    return blake2b(_encode(value), digest_size=length // 2).hexdigest()
