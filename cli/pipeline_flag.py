"""`--pipeline`: a P4 program to run in place of the built-in one. controller/switch/variants.py loads it."""

import argparse
from pathlib import Path


def add_pipeline_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pipeline",
        type=Path,
        metavar="PATH",
        help="run a modified P4 program, optimized as ours is: a copy of p4src/ or its .p4 file, "
        "if p4c-bm2-ss is on PATH, or p4c's JSON with its P4Info beside it, or a folder of the two",
    )
