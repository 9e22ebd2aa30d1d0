"""Ways to damage bytes, text and JSON."""

import copy

EDGES = [0, 1, 0x7F, 0x80, 0xFF, 0x7FFF, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
ODD_VALUES = [
    *(None, True, "", " ", "\0", "x" * 5000, "é\u202e", "::", "0.0.0.0/0", "1e999", "-1"),
    *(0, -1, 0.5, 2**31, 2**63, 10**400, 1e308, -1e308, 1e-320, float("nan"), float("inf")),
    *("9999-12-31", "0001-01-01T00:00:00+23:00", [], {}, [[]], [None], {"": 1}),
]  # fmt: skip
ODD_WORDS = [
    *(str(value) for value in ODD_VALUES),
    *"\"'[]{}=,;|\t\r\n\\#-/.:",
    "\ufeff",
    "inf",
    "2027-02-30",
    "²",
    "٣",
]


def damaged(data, rng, reach=1 << 30):
    data = bytearray(data)
    for _ in range(rng.randrange(5)):
        at, size = rng.randrange(min(len(data), reach)), rng.choice([1, 1, 1, 2, 4])
        value = rng.choice([*EDGES, rng.getrandbits(32), rng.getrandbits(32), data[at] + 1, data[at] - 1])
        data[at : at + size] = (value % 256**size).to_bytes(size, rng.choice(["little", "big"]))
    if rng.random() < 0.1:
        at, source = rng.randrange(len(data)), rng.randrange(len(data))
        data[at:at] = data[source : source + rng.randrange(64)]
    return bytes(data[: rng.randrange(1, min(len(data), reach) + 1)] if rng.random() < 0.3 else data)


def garbled(text, rng):
    for _ in range(rng.randrange(1, 4)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(ODD_WORDS) + text[at + rng.choice([0, 1, 3, 10]) :]
    return damaged(text.encode(), rng) if text and rng.random() < 0.2 else text.encode()


def altered(tree, rng):
    """Change or remove a value at any depth."""
    if not tree or not isinstance(tree, dict | list) or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    tree, key = copy.copy(tree), rng.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    if rng.random() < 0.1:
        del tree[key]
    else:
        tree[key] = altered(tree[key], rng)
    return tree
