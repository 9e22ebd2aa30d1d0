"""Draws each program's CPU time as a share of nfpcapd's, for the docs."""

from benchmarks.measure import Cost

COLOURS = {"tcpdump": "#b8c0cc", "detect": "#2457c5", "nfpcapd": "#5b6577"}
NAMES = {"tcpdump": "tcpdump, only reading", "detect": "vedette detect", "nfpcapd": "nfpcapd, only flows"}
LEFT, TOP, SCALE, BAR, GROUP = 95, 58, 520, 11, 46


def bars(results: dict[str, dict[str, Cost]]) -> str:
    height = TOP + GROUP * len(results)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 680 {height}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{LEFT}" y="20" font-size="14" font-weight="bold">CPU time as a share of nfpcapd\'s</text>',
    ]
    for place, (program, colour) in enumerate(COLOURS.items()):
        parts.append(f'<rect x="{LEFT + 175 * place}" y="32" width="10" height="10" fill="{colour}"/>')
        parts.append(f'<text x="{LEFT + 175 * place + 15}" y="41">{NAMES[program]}</text>')
    for row, (shape, costs) in enumerate(results.items()):
        parts.append(f'<text x="{LEFT - 8}" y="{TOP + GROUP * row + 21}" text-anchor="end">{shape}</text>')
        for place, (program, colour) in enumerate(COLOURS.items()):
            share, top = costs[program].cpu / costs["nfpcapd"].cpu, TOP + GROUP * row + (BAR + 1) * place
            parts.append(f'<rect x="{LEFT}" y="{top}" width="{SCALE * share:.0f}" height="{BAR}" fill="{colour}"/>')
            if program == "detect":
                parts.append(f'<text x="{LEFT + SCALE * share + 5:.0f}" y="{top + 10}">{share:.2f}</text>')
    return "\n".join([*parts, "</svg>\n"])
