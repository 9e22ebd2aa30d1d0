"""The columns of each release. Everywhere else they go by their CIC-IDS2017 names."""

import re
from collections import Counter
from itertools import product

CIC2017, CIC2018, CORRECTED, NSL_KDD = "CIC-IDS2017", "CSE-CIC-IDS2018", "corrected CIC", "NSL-KDD"
LABEL = "Label"
FEWEST_COLUMNS = 10

# The 2017 name, then the 2018 and the corrected one where they differ. Braces list a family.
NAMES = """
Destination Port | Dst Port | Dst Port
Protocol
Flow Duration
Total {Fwd,Backward} Packets | Tot {Fwd,Bwd} Pkts | Total {Fwd Packet,Bwd packets}
Total Length of {Fwd,Bwd} Packets | TotLen {Fwd,Bwd} Pkts | Total Length of {Fwd,Bwd} Packet
{Fwd,Bwd} Packet Length {Max,Min,Mean,Std} | {Fwd,Bwd} Pkt Len {Max,Min,Mean,Std}
Flow {Bytes,Packets}/s | Flow {Byts,Pkts}/s
Flow IAT {Mean,Std,Max,Min}
{Fwd,Bwd} IAT {Total,Mean,Std,Max,Min} | {Fwd,Bwd} IAT {Tot,Mean,Std,Max,Min}
{Fwd,Bwd} {PSH,URG} Flags
{Fwd,Bwd} Header Length | {Fwd,Bwd} Header Len
{Fwd,Bwd} Packets/s | {Fwd,Bwd} Pkts/s
{Min,Max} Packet Length | Pkt Len {Min,Max} | Packet Length {Min,Max}
Packet Length {Mean,Std,Variance} | Pkt Len {Mean,Std,Var}
{FIN,SYN,RST,PSH,ACK,URG,ECE} Flag Count | {FIN,SYN,RST,PSH,ACK,URG,ECE} Flag Cnt
CWE Flag Count | CWE Flag Count | CWR Flag Count
Down/Up Ratio
Average Packet Size | Pkt Size Avg
Avg {Fwd,Bwd} Segment Size | {Fwd,Bwd} Seg Size Avg | {Fwd,Bwd} Segment Size Avg
{Fwd,Bwd} Avg {Bytes,Packets}/Bulk | {Fwd,Bwd} {Byts,Pkts}/b Avg | {Fwd,Bwd} {Bytes,Packet}/Bulk Avg
{Fwd,Bwd} Avg Bulk Rate | {Fwd,Bwd} Blk Rate Avg | {Fwd,Bwd} Bulk Rate Avg
Subflow {Fwd,Bwd} {Packets,Bytes} | Subflow {Fwd,Bwd} {Pkts,Byts}
Init_Win_bytes_{forward,backward} | Init {Fwd,Bwd} Win Byts | {FWD,Bwd} Init Win Bytes
act_data_pkt_fwd | Fwd Act Data Pkts | Fwd Act Data Pkts
min_seg_size_forward | Fwd Seg Size Min | Fwd Seg Size Min
{Active,Idle} {Mean,Std,Max,Min}
"""
KDD_NAMES = """
duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot num_failed_logins logged_in
num_compromised root_shell su_attempted num_root num_file_creations num_shells num_access_files num_outbound_cmds
is_host_login is_guest_login count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate
diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate dst_host_diff_srv_rate
dst_host_same_src_port_rate dst_host_srv_diff_host_rate dst_host_serror_rate dst_host_srv_serror_rate
dst_host_rerror_rate dst_host_srv_rerror_rate
"""
KDD_COLUMNS = KDD_NAMES.split()
KDD_CATEGORIES = ("protocol_type", "service", "flag")


def bare(text: str) -> str:
    """Only letters and digits count, which covers every spelling of spaces, dashes and case."""
    return re.sub("[^a-z0-9]", "", text.lower())


def expanded(pattern: str) -> list[str]:
    return ["".join(choice) for choice in product(*(part.split(",") for part in re.split("[{}]", pattern.strip())))]


def spellings() -> dict[str, dict[str, str]]:
    releases: dict[str, dict[str, str]] = {CIC2017: {}, CIC2018: {}, CORRECTED: {}}
    for line in NAMES.strip().splitlines():
        patterns = line.split("|")
        for names, pattern in zip(releases.values(), [*patterns, patterns[0], patterns[0]], strict=False):
            names |= dict(zip(map(bare, expanded(pattern)), expanded(patterns[0]), strict=True))
    return releases | {NSL_KDD: {bare(name): name for name in KDD_COLUMNS}}


SPELLINGS = spellings()


def recognise(cells: list[str]) -> tuple[str, dict[str, int]] | None:
    """From a header: the release, and the place of each known column and of the label."""
    names = [bare(cell) for cell in cells]
    ((release, known),) = Counter({one: len(spelled.keys() & names) for one, spelled in SPELLINGS.items()}).most_common(
        1
    )
    label = next((name for name in ("label", "class", "attack") if name in names), None)
    if known < FEWEST_COLUMNS or not label:
        return None
    places = {canonical: names.index(name) for name, canonical in SPELLINGS[release].items() if name in names}
    return release, places | {LABEL: names.index(label)}


def recognise_headless(cells: list[str]) -> tuple[str, dict[str, int]] | None:
    """NSL-KDD has no header. Its second field is the protocol."""
    if len(cells) - len(KDD_COLUMNS) in (1, 2) and bare(cells[1]) in ("tcp", "udp", "icmp"):
        return NSL_KDD, {name: place for place, name in enumerate([*KDD_COLUMNS, LABEL])}
    return None
