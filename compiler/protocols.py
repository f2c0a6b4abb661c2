"""Numbers from the IP, TCP and ICMP headers."""

HOPOPTS, ICMP, TCP, UDP, ROUTING, FRAGMENT, AH, ICMP6, DSTOPTS = 0, 1, 6, 17, 43, 44, 51, 58, 60
SCTP = 132
ICMP_OF = {4: ICMP, 6: ICMP6}
FIN, SYN, RST, PSH, ACK, URG = 0x01, 0x02, 0x04, 0x08, 0x10, 0x20
SEQUENCE_SPACE = 1 << 32

EXTENSIONS = {4: (AH,), 6: (HOPOPTS, ROUTING, FRAGMENT, AH, DSTOPTS)}
"""Headers that the rules look behind."""
LATER_FRAGMENT = {4: AH, 6: FRAGMENT}
"""The one of those that a fragment other than the first can have for its protocol."""

ICMP_ECHO = {4: 8, 6: 128}
ICMP_REQUESTS = {4: {8: 0, 13: 14, 15: 16, 17: 18}, 6: {128: 129}}
"""Echo, timestamp, information and address mask, which carry an id: each type with that of its answer."""
ICMP_ANSWERS = {family: dict(zip(each.values(), each, strict=True)) for family, each in ICMP_REQUESTS.items()}
ICMP_ERRORS = {4: (3, 4, 5, 11, 12), 6: (1, 2, 3, 4)}
ICMP_ANSWERABLE = {4: {*ICMP_REQUESTS[4], *ICMP_ANSWERS[4]}, 6: {*range(128, 256)} - {137}}
"""No error is sent about an error, nor about what may be one (RFC 1122, 3.2.2; RFC 4443, 2.4)."""
ICMP6_NEIGHBOR = SOLICITATION, ADVERTISEMENT = 135, 136
ICMP6_DISCOVERY = (133, 134, *ICMP6_NEIGHBOR, 137)
ICMP6_MLD = (130, 131, 132, 143)
