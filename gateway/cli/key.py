"""`gateway key`"""

import argparse

from gateway.keys import digest_of, new_key


def run(options: argparse.Namespace) -> None:
    key = new_key()
    print(f"key:        {key}\nkey_sha256: {digest_of(key)}")
