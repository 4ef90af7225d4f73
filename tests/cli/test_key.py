import hashlib


def test_key_prints_a_new_key_and_its_hash(command):
    _, key, _, digest = command("key").out.split()
    assert key.startswith("gw-")
    assert digest == hashlib.sha256(key.encode()).hexdigest()
    assert key not in command("key").out
