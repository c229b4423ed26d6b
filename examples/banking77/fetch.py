"""Puts Banking77 in data/, from SEATRIAL_DATA if that is set and otherwise from its authors.

Banking77 is by Casanueva, Temčinas, Gerz, Henderson and Vulić (PolyAI, 2020), under CC BY 4.0.
"""

import hashlib
import os
import sys
from pathlib import Path
from urllib.request import urlopen

SOURCE = (
    "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/"
    "57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data"
)
SHA256 = {
    "categories.json": "53261da888122daf2d120d925458631d9619e15d82e56052e7a42e535ce32b63",
    "train.csv": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    "test.csv": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
}


def read(name, source):
    if local := os.environ.get("SEATRIAL_DATA"):
        return Path(local, "banking77", name).read_bytes()
    with urlopen(f"{source}/{name}", timeout=60) as response:
        return response.read()


def main(source=SOURCE):
    folder = Path(__file__).with_name("data")
    folder.mkdir(exist_ok=True)
    for name, checksum in SHA256.items():
        try:
            content = read(name, source)
        except OSError as error:
            sys.exit(f"Cannot get {name}: {error}")
        if hashlib.sha256(content).hexdigest() != checksum:
            sys.exit(f"{name} does not match its checksum, so it was not saved.")
        (folder / name).write_bytes(content)
        print(f"Wrote {folder / name}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
