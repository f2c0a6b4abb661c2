"""Two parts of the filter only save time, so a variant of the P4 program may lack them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from p4pf.compiler.entries import Update
from p4pf.compiler.tables.layout import OPTIONAL_TABLES, TABLES

if TYPE_CHECKING:
    from p4pf.controller.switch.pipeline import Pipeline


class Shortcuts:
    """The index of groups, and the second parameter of `keep`, which names the stages still needed."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._absent = {table for table in OPTIONAL_TABLES if not pipeline.has_table(table)}
        self._keep_params = pipeline.param_count("filter_in.group0.dst", "keep")
        self.tables = [table for table in TABLES if table not in self._absent]

    def fit(self, updates: Sequence[Update]) -> Sequence[Update]:
        """The updates without what the program lacks."""
        if not self._absent and self._keep_params != 1:
            return updates
        return [
            (
                change,
                each._replace(params=each.params[: self._keep_params]) if each.action == "keep" else each,
            )
            for change, each in updates
            if each.table not in self._absent
        ]
