"""The sessions that the controller has started, for as long as they hold something of its own."""

from __future__ import annotations

from p4pf.controller.state.pages import record_at
from p4pf.controller.state.record import is_empty
from p4pf.controller.state.session import Session
from p4pf.controller.wire import Answer
from p4pf.p4src.generated.layout import PAGE, Record, SessionFlag


class Store:
    """It hears of an end a moment after the switch. Only the switch can say whether a key is free."""

    def __init__(self) -> None:
        self.pages: dict[int, dict[int, Session]] = {}  # by page, then slot
        self.by_key: dict[int, Session] = {}
        self.unplaced: dict[Session, None] = {}  # those that the switch has yet to give a slot

    def sessions(self) -> list[Session]:
        return [*(session for page in self.pages.values() for session in page.values()), *self.unplaced]

    def at(self, slot: int, generation: int | None = None) -> Session | None:
        session = self.pages.get(slot // PAGE, {}).get(slot)
        return session if session and generation in (None, session.record.generation) else None

    def holds(self, session: Session) -> bool:
        return self.at(session.slot) is session or session in self.unplaced

    def add(self, session: Session) -> None:
        """One that is yet to be written."""
        self.unplaced[session] = None
        for key in session.keys:
            self.by_key.setdefault(key, session)

    def place(self, session: Session, slot: int, record: Record) -> None:
        """Note where the switch has a session."""
        if (former := self.at(slot)) is not None:
            self.forget(former)
        self.unplaced.pop(session, None)
        session.slot, session.record = slot, record
        self.pages.setdefault(slot // PAGE, {})[slot] = session
        for key in session.keys:
            if key not in self.by_key or not record.flags & SessionFlag.SECOND.value:
                self.by_key[key] = session

    def hold(self, session: Session) -> Session:
        """Keep one that was read from the switch, unless it is kept already."""
        if (own := self.at(session.slot, session.record.generation)) is not None:
            return own
        self.place(session, session.slot, session.record)
        return session

    def forget(self, session: Session) -> None:
        """Drop a session that the switch does not have."""
        if not self.holds(session):
            return
        if self.unplaced.pop(session, self) is self:
            page = self.pages[session.slot // PAGE]
            del page[session.slot]
            if not page:
                del self.pages[session.slot // PAGE]
        for key in session.keys:
            if self.by_key.get(key) is session:
                del self.by_key[key]
        for release in session.claims:
            release()

    def absorb(self, slot: int, record: Record) -> None:
        """Take in a slot's record. Answers must come in the order in which the switch gave them."""
        if (session := self.at(slot)) is None:
            return
        if is_empty(record) or record.generation != session.record.generation:
            self.forget(session)
        else:
            session.record = record

    def absorb_page(self, page: Answer) -> None:
        for slot in list(self.pages.get(page.slot, ())):
            self.absorb(slot, record_at(page, slot))

    def resolve(self, answer: Answer) -> Session | None:
        """The session that an answer is about: our own, or else one made from the record, and not kept."""
        self.absorb(answer.slot, record := answer.record)
        return None if is_empty(record) else self.at(answer.slot) or Session.found(answer.slot, record)
