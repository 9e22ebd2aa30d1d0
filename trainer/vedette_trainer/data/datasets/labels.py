"""Every label of every release, and the class that it maps to or the reason that it has none."""

from typing import NamedTuple

from vedette_contracts.classes import BENIGN, BOT, BRUTE_FORCE, DDOS, DOS, PORT_SCAN, WEB_ATTACK
from vedette_trainer.data.datasets.columns import bare

NO_SUCH_CLASS, MISLABELLED, ATTEMPTED = (
    "attack of no class here",
    "label known to be wrong",
    "attempt with no attack in it",
)

# For each outcome, its attacks. Each is a name, and then its other spellings.
OUTCOMES = {
    BENIGN: "Benign=normal",
    PORT_SCAN: "PortScan; Infiltration - Portscan=Infiltration - NMAP Portscan; "
    "portsweep; nmap; ipsweep; satan; mscan; saint",
    DOS: "DoS; Hulk=DoS Hulk=DoS attacks-Hulk; GoldenEye=DoS GoldenEye=DoS attacks-GoldenEye; "
    "Slowloris=DoS Slowloris=DoS attacks-Slowloris; DoS Slowhttptest; "
    "back; land; neptune; pod; smurf; teardrop; apache2; mailbomb; processtable; udpstorm; worm",
    DDOS: "DDoS; LOIC-HTTP=DDoS-LOIC-HTTP=DDoS attacks-LOIC-HTTP; LOIC-UDP=DDoS-LOIC-UDP=DDOS attack-LOIC-UDP; "
    "HOIC=DDoS-HOIC=DDOS attack-HOIC",
    BRUTE_FORCE: "Brute Force; FTP-Patator; SSH-Patator; SSH-Bruteforce; guess_passwd; snmpguess",
    WEB_ATTACK: "Web Attack; Web Attack - Brute Force=Brute Force -Web; Web Attack - XSS=Brute Force -XSS; "
    "SQL Injection=Web Attack - SQL Injection=Web Attack - SQL",
    BOT: "Bot=Botnet=Botnet Ares",
    # In 2018 both are connections to a closed FTP port.
    MISLABELLED: "FTP-BruteForce; SlowHTTPTest=DoS attacks-SlowHTTPTest; Infilteration",
    NO_SUCH_CLASS: "Heartbleed; Infiltration; Infiltration - Dropbox Download; "
    "Infiltration - Communication Victim Attacker; "
    "buffer_overflow; ftp_write; httptunnel; imap; loadmodule; multihop; named; perl; phf; ps; rootkit; sendmail; "
    "snmpgetattack; spy; sqlattack; warezclient; warezmaster; xlock; xsnoop; xterm",
}


class Label(NamedTuple):
    attack: str
    outcome: str  # a class, or why the rows are dropped


LABELS = {
    bare(spelling): Label(attack.split("=")[0].strip(), outcome)
    for outcome, attacks in OUTCOMES.items()
    for attack in attacks.split(";")
    for spelling in attack.split("=")
}
LABELS |= {f"{name}attempted": Label("Attempted", ATTEMPTED) for name in LABELS}
