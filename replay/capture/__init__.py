"""Reads and writes capture files. It knows nothing of the firewall."""

from p4pf.replay.capture.links import Frame
from p4pf.replay.capture.reader import Capture
from p4pf.replay.capture.records import CaptureError
from p4pf.replay.capture.writer import Writer

__all__ = ["Capture", "CaptureError", "Frame", "Writer"]
