"""Choices that were made for a flow elsewhere, and that its peers already go by."""

from __future__ import annotations

from typing import NamedTuple

from p4pf.compiler.evaluator.flow import Flow
from p4pf.controller.state.record import Record, SessionFlag


class Precedent(NamedTuple):
    """It stands in for chance, and only within what the rules allow. A running firewall has none."""

    leaves_as: Flow
    seq_offset: int = 0  # what is added to the initiator's sequence numbers
    stamp_offset: int = 0  # and to its timestamps
    answer_seq: int | None = None  # of the SYN-ACK that the initiator got

    def offsets(self, record: Record) -> Record:
        """A new record with these offsets. The responder's are zero until someone knows better."""
        if record.flags & SessionFlag.MODULATE:
            record = record._replace(initiator_offset=self.seq_offset, responder_offset=0)
        if record.flags & SessionFlag.STAMPS:
            record = record._replace(initiator_stamp_offset=self.stamp_offset, responder_stamp_offset=0)
        return record
