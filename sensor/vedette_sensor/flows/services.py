"""The coarse kind of service that a port suggests. It is all that the models learn of port numbers."""

import numpy as np

OTHER, LOGIN, WEB, DNS, KNOWN = range(5)

KINDS = np.zeros(65536, np.uint8)
KINDS[:1024] = KNOWN
KINDS[[1194, 1883, 1900, 2049, 3478, 3702, 4500, 5060, 5222, 5223, 5228, 8883, 9092, 11211]] = KNOWN
KINDS[[21, 22, 23, 25, 88, 110, 139, 143, 389, 445, 465, 587, 636, 993, 995]] = LOGIN
KINDS[[1433, 1521, 1812, 2222, 3306, 3389, 5432, 5900, 5985, 6379, 27017]] = LOGIN
KINDS[[80, 443, 3128, 8000, 8008, 8080, 8081, 8443, 8888]] = WEB
KINDS[[53, 137, 853, 5353, 5355]] = DNS

# Where a port is on the way from "surely a server's" to "surely a client's".
EPHEMERAL = 3
CLIENTNESS = np.full(65536, 2, np.uint8)
CLIENTNESS[32768:] = EPHEMERAL
CLIENTNESS[KINDS != OTHER] = 1
CLIENTNESS[:1024] = 0
