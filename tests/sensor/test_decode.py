"""The decoder against packets that scapy builds."""

import random

import pytest
from scapy.contrib.geneve import GENEVE
from scapy.contrib.gtp import GTP_U_Header, GTPPDUSessionContainer
from scapy.contrib.mpls import MPLS
from scapy.layers.dot11 import Dot11, Dot11QoS, RadioTap
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop, fragment6
from scapy.layers.l2 import ARP, GRE, LLC, SNAP, CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Ether, Loopback
from scapy.layers.ppp import PPP, PPPoE
from scapy.layers.vxlan import VXLAN
from support import pcap

from lab import traces
from vedette_contracts.records import FRAGMENT, address
from vedette_sensor.inputs.capture import Capture


def ether():
    return Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def outer():
    return IP(src="192.0.2.1", dst="192.0.2.2")


WRAPPERS = {
    "ethernet": (1, ether),
    "vlan": (1, lambda: ether() / Dot1Q(vlan=5)),
    "qinq": (1, lambda: ether() / Dot1AD(vlan=5) / Dot1Q(vlan=6)),
    "mpls": (1, lambda: ether() / MPLS(s=0, label=20) / MPLS(s=1, label=21)),
    "pppoe": (1, lambda: ether() / PPPoE() / PPP()),
    "cooked": (113, CookedLinux),
    "cooked2": (276, CookedLinuxV2),
    "loopback": (0, Loopback),
    "wifi": (127, lambda: RadioTap() / Dot11(type=2, subtype=8) / Dot11QoS() / LLC() / SNAP()),
    "ip-in-ip": (1, lambda: ether() / outer()),
    "ip-in-ipv6": (1, lambda: ether() / IPv6(src="2001:db8::a", dst="2001:db8::b")),
    "gre": (101, lambda: outer() / GRE(key_present=1, chksum_present=1, seqnum_present=1)),
    "vxlan": (1, lambda: ether() / outer() / UDP() / VXLAN(flags=8) / ether()),
    "geneve": (1, lambda: ether() / outer() / UDP() / GENEVE() / ether()),
    "gtp": (
        1,
        lambda: ether() / outer() / UDP() / GTP_U_Header(gtp_type=255, E=1, next_ex=0x85) / GTPPDUSessionContainer(),
    ),
}


def random_packet(rng):
    if rng.random() < 0.5:
        ip = IP(src=f"10.{rng.randrange(256)}.0.1", dst=f"203.0.113.{rng.randrange(256)}")
        ip.options = [IPOption_NOP()] * rng.choice([0, 4, 12])
    else:
        ip = IPv6(src=f"fd00::{rng.randrange(1, 65536):x}", dst=f"2001:db8::ffff:{rng.randrange(1, 65536):x}")
        for header in rng.sample([IPv6ExtHdrHopByHop, IPv6ExtHdrDestOpt], rng.randrange(3)):
            ip /= header()
    ports = {"sport": rng.randrange(10_000, 65_536), "dport": rng.randrange(1, 1024)}
    tcp = TCP(**ports, flags=rng.randrange(256), seq=rng.getrandbits(32), ack=rng.getrandbits(32))
    tcp.options = [("MSS", 1460)] * rng.randrange(3)
    payload = rng.randbytes(rng.randrange(300))
    return ip, rng.choice([tcp, UDP(**ports)]), payload


def decoded(tmp_path, frames, link_type=1):
    (tmp_path / "test.pcap").write_bytes(pcap(frames, link_type))
    return traces.read(tmp_path / "test.pcap")


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.field_report(1)
def test_fields_are_those_that_scapy_wrote(wrapper, tmp_path):
    rng, (link_type, wrap) = random.Random(wrapper), WRAPPERS[wrapper]
    made = [random_packet(rng) for _ in range(40)]
    packets = decoded(tmp_path, [wrap() / ip / transport / payload for ip, transport, payload in made], link_type)
    for one, (ip, transport, payload) in zip(packets, made, strict=True):
        assert str(address(int(one["source_high"]), int(one["source_low"]))) == ip.src
        assert str(address(int(one["destination_high"]), int(one["destination_low"]))) == ip.dst
        assert (one["source_port"], one["destination_port"]) == (transport.sport, transport.dport)
        assert (one["protocol"], one["payload"]) == (6 if TCP in transport else 17, len(payload))
        if TCP in transport:
            assert (one["flags"], one["sequence"], one["acknowledged"]) == (
                int(transport.flags),
                transport.seq,
                transport.ack,
            )


@pytest.mark.field_report(13)
def test_padding_is_not_payload_and_checksums_do_not_matter(tmp_path):
    frame = bytes(ether() / IP(src="10.0.0.1", dst="10.0.0.2", chksum=1) / TCP(chksum=1)) + bytes(6)
    assert decoded(tmp_path, [frame])[["payload", "length"]].tolist() == [(0, 60)]


def test_later_fragments_take_the_ports_of_the_first(tmp_path):
    datagram = UDP(sport=53, dport=4000) / bytes(3000)
    four = fragment(outer() / datagram, 1000)
    six = fragment6(IPv6(src="fd00::1", dst="fd00::2") / IPv6ExtHdrFragment() / datagram, 1280)
    for parts in (four, six):
        packets = decoded(tmp_path, parts, 101)
        assert set(packets[["protocol", "source_port", "destination_port"]].tolist()) == {(17, 53, 4000)}
        assert packets["payload"].sum() == 3000
        assert set(decoded(tmp_path, parts[1:], 101)["protocol"]) == {FRAGMENT}


def test_icmp_types_stand_for_ports(tmp_path):
    quoted = ICMP(type=3, code=3) / outer() / UDP()
    packets = decoded(tmp_path, [outer() / ICMP(type=8), outer() / ICMP(type=0), outer() / quoted], 101)
    assert packets[["protocol", "source_port", "destination_port"]].tolist() == [(1, 8, 0), (1, 0, 8), (1, 3, 3)]


def test_a_tunnel_that_cannot_be_opened_is_a_flow_of_its_own(tmp_path):
    packets = decoded(tmp_path, [outer() / UDP(sport=5, dport=4789) / (b"\xff" * 40)], 101)
    assert packets[["protocol", "destination_port", "payload"]].tolist() == [(17, 4789, 40)]


@pytest.mark.field_report(1)
def test_skipped_packets_are_counted_by_reason(tmp_path):
    good, deep = ether() / outer() / TCP(), ether()
    for _ in range(40):
        deep /= Dot1Q()
    arp = ether() / ARP(hwsrc="02:00:00:00:00:01", psrc="10.0.0.1")
    frames = [good, arp, arp, bytes(good)[:40], ether() / IP(src="10.0.0.1", ihl=2) / TCP(), deep / outer() / TCP()]
    (tmp_path / "test.pcap").write_bytes(pcap(frames))
    capture = Capture(tmp_path / "test.pcap")
    assert sum(map(len, capture)) == 1
    assert capture.packets == 6
    assert capture.skipped == {"not IP": 2, "cut inside headers": 1, "malformed": 1, "nested too deep": 1}
