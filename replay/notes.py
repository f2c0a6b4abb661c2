"""What became of frames apart from their verdicts."""

import enum


class Note(enum.Enum):
    """Each value is a line of the report. The names are the keys in JSON."""

    SENT = "Frames sent by the live firewall, and used as evidence"
    NOT_IP = "Frames skipped as ARP, NDP, or not IP"
    UNREADABLE = "Frames skipped because their link header is cut or unknown, or is PPPoE or MPLS"
    BYSTANDER = "Frames skipped as not addressed to the firewall"
    UNKNOWN_VLAN = "Frames skipped because net.toml has no interface for their VLAN"
    UNPLACED = "Frames skipped because no route tells where they came from (use --on)"
    CUT_SHORT = "Frames skipped because the snap length cut into their headers"
    CARRIED_BACK = "Frames seen only leaving the firewall, and replayed from where they came"
    SIDE_GUESSED = "Hosts taken to be behind the captured member of a bridge (capture the others too)"
    PADDED = "Frames cut by the snap length, and padded"
    SCALE = "SYNs cut before their window scale, so the widest was assumed"
    CHECKSUM = "Wrong checksums, mended"
    SPLIT = "Oversized TCP segments, split"
    BACKWARDS = "Frames stamped earlier than the frame before"


UNJUDGED = (Note.UNREADABLE, Note.UNKNOWN_VLAN, Note.UNPLACED, Note.CUT_SHORT)
"""Frames that the rules might have had to judge, and never saw."""
