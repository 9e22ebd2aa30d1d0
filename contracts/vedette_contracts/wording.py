"""Numbers as people read them."""


def count(number: float, noun: str, plural: str = "") -> str:
    whole = round(number)
    return f"{whole:,} {noun if whole == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    for limit, size, unit in ((1, 0.001, "ms"), (120, 1, "s"), (7200, 60, "min"), (172_800, 3600, "h")):
        if seconds < limit:
            amount = seconds / size
            return f"{amount:.2g} {unit}" if 1 <= amount < 10 else f"{max(amount, 1):.0f} {unit}"
    return count(seconds / 86_400, "day")
