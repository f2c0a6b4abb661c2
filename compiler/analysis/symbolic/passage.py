"""Every first packet, all the way through: what `journey` says of one, for sets of them."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

from p4pf.compiler import protocols, topology
from p4pf.compiler.addresses import Family
from p4pf.compiler.analysis import checks, treatment
from p4pf.compiler.analysis.choices import Choice
from p4pf.compiler.analysis.symbolic import frames
from p4pf.compiler.analysis.symbolic.cases import Cases, Packets
from p4pf.compiler.analysis.symbolic.ether import EtherWalk
from p4pf.compiler.analysis.symbolic.model import Model, View
from p4pf.compiler.analysis.symbolic.routes import Routes
from p4pf.compiler.analysis.symbolic.space import Space, Value
from p4pf.compiler.analysis.symbolic.walk import Visit, Walk
from p4pf.compiler.analysis.treatment import Aspect, Fate
from p4pf.compiler.evaluator import DEFAULT_RULE, RuleList, RuleRef
from p4pf.compiler.evaluator.copies import copy_hop
from p4pf.compiler.evaluator.effects import copies, reassembling, tcp_kind
from p4pf.compiler.network import LOCAL, NO_ROUTE
from p4pf.compiler.protocols import ACK, ICMP_OF, RST, SYN
from p4pf.compiler.rules import Action, Dialect, Direction, Divert, Pool, RouteKind, StateKind
from p4pf.compiler.spans import merged, points


def link_scoped(model: Model) -> Packets:
    """The packets for which a host with a side of each link chooses one, which is `Space.exit`."""
    space, network = model.space, model.subject.network
    if not network.per_link:
        return space.none
    scoped = topology.Topology(network).crowds[space.family]
    scoped += topology.LINK_ONLY[Family.INET6] if space.family is Family.INET6 else ()
    return space.own & space.within(space.dst, merged(scoped)) & space.within(space.dst, model.exits[LOCAL])


def _of_statement(sets: Mapping[Any, Packets], ref: RuleRef, space: Space) -> Packets:
    rules = (each for each in sets if isinstance(each, RuleRef))
    return space.union(sets[each] for each in rules if each.rule.position == ref.rule.position)


class Ending(NamedTuple):
    """Some packets as they end up, in the model's family, and on the interface that they leave by."""

    model: Model
    view: View
    packets: Packets


class Passage:
    def __init__(self, model: Model, packets: Packets, on_wire: bool = False) -> None:
        """`on_wire` adds what `follow_on_wire` does."""
        self.model, self.space = model, model.space
        space = model.space
        self.walks: dict[Direction, Walk] = {}
        self.inputs: dict[Hashable, Cases[Value]] = {}
        self._scrubs: dict[Direction, Walk] = {}
        self.scrubs: list[Walk] = []
        """Every walk of the `scrub` rules, those that look for reassembly too."""
        self._found: dict[Aspect, list[tuple[Hashable, Packets]]] = {aspect: [] for aspect in Aspect}
        self._view = View.on_arrival(space)
        self._modern = model.configuration.main.dialect is Dialect.MODERN
        self._logged: dict[Direction, Packets] = {}
        self.ethers: list[EtherWalk] = []
        self._routes = Routes(model)
        self._proxied, self._crossing = space.none, frames.crossing(model)
        self._copying: list[tuple[Direction, RuleRef, Packets]] = []
        self.endings: list[Ending] = []
        """Those that get through."""
        self.copies: list[Ending] = []

        self.going = packets
        """The packets that are still on their way; in the end, those that get through."""
        macs = space.whole(space.src_mac), space.whole(space.dst_mac)
        self._view = self._ether(Ending(model, self._view, packets & ~space.own), macs)
        arrival, self._flawed = self._view, space.flawed(model.network)
        fragments = self.going & space.fragment & ~self._flawed
        held = self._reassemble(arrival, fragments & ~space.own)
        self.going &= ~held
        self._pass(self.going & ~space.own)
        admitted = self._with_luck(self.walks[Direction.IN].passes & fragments)
        held |= self._reassemble_outbound(arrival, admitted | fragments & space.own)
        self.going &= ~held

        self._middle = self._view
        foreign = self.going & self.walks[Direction.IN].foreign
        self.going &= ~foreign
        self._bridged = self._crossing & self.going & ~self._routes.steered
        self._routes.bridge(self._bridged, frames.home(model))
        self.going &= ~(self._bridged & frames.turned_back(model))
        scoped = link_scoped(model) if on_wire else space.none
        for link in model.network.links if scoped.satisfiable() else ():
            self._routes.steer(scoped & space.among(space.exit, link), arrival.dst, space.constant(8, link))
        interface, _ = self._route()
        leaving = self.going & ~self._is(interface, LOCAL.interface)
        self.outbound = leaving & ~self._bridged
        """The packets that the inbound pass and the routes send towards a link."""
        for _, fields in checks.on_leaving(space.family):
            self.going &= ~(self.outbound & ~scoped & space.having(fields, self._view.dst))
        self.going &= ~(self.outbound & self._for_group)
        if on_wire:
            self._ask_host()
        abroad = self._cross_families(foreign, on_wire) if foreign.satisfiable() else None
        self._routes.follow_destination(self._view.dst)
        self._view = self._view._replace(direction=Direction.OUT, interface=interface)
        self._pass(leaving & self.going)
        self._bridged &= ~self._routes.steered
        self.going &= ~(self._bridged & self._proxied)
        self.aspects = self._sum_up(packets & ~held, abroad)

    def governed_by(self, ref: RuleRef, direction: Direction) -> Packets:
        """The packets that the rule, or another from the same statement, decides or applies to."""
        if ref.list is RuleList.ETHER:
            walks = (each for each in self.ethers if each.view.direction is direction)
            return self.space.union(_of_statement(each.wins, ref, self.space) for each in walks)
        walk = self._scrubs[direction] if ref.list is RuleList.SCRUB else self.walks[direction]
        sets = walk.hits if ref.rule.action is Action.MATCH else walk.wins
        return _of_statement(sets, ref, self.space) | (
            walk.skipped if ref is DEFAULT_RULE else self.space.none
        )

    def _is(self, interface: Cases[Value], number: int) -> Packets:
        return self.space.test(interface, points([number]))

    @property
    def _for_group(self) -> Packets:
        """No such frame is routed on."""
        return self.space.to_group & ~self._crossing & ~self.space.own

    def _closed(self, family: int) -> Packets:
        links = self.model.network.links.values()
        return self.space.among(
            self.space.arrival, *(each.id for each in links if family not in each.forwards)
        )

    def _ether(self, at: Ending, macs: tuple[Cases[Value], Cases[Value]]) -> View:
        """Drops what the `ether` rules block. Returns the view with their tags."""
        if not self.model.configuration.main.lists[RuleList.ETHER]:
            return at.view
        self.ethers.append(walk := EtherWalk(at.model, at.view, macs, at.packets))
        self.inputs |= walk.inputs
        self.going &= ~walk.blocked
        return walk.view

    def _cross_families(self, packets: Packets, on_wire: bool) -> tuple[Ending, Cases[Value]]:
        """What `af-to` has made has a route, and no outbound pass. Returns it with its next hops."""
        space, model, new = self.space, self.model.abroad, self.walks[Direction.IN].abroad
        routes = Routes(model)
        routes.tables = self._routes.tables
        interface, hops = routes.find(new["dst"].only(packets))
        lost = self._is(interface, NO_ROUTE.interface) | self._is(interface, LOCAL.interface)
        self._found[Aspect.REPLY].append((treatment.no_route_text(space.family, True), lost))
        packets &= ~lost & ~self._for_group & ~(self._closed(model.space.family) if on_wire else space.none)
        packets &= ~space.within(space.src, topology.UNFORWARDABLE[space.family])
        packets &= ~space.test(new["dst"], topology.UNFORWARDABLE[model.space.family])
        interface = frames.leaving_by(model, interface)
        view = self._view._replace(
            direction=Direction.OUT, interface=interface, src=new["src"], dst=new["dst"]
        )
        return Ending(model, view, packets), hops

    def _ask_host(self) -> None:
        space, network = self.space, self.model.network
        self.going &= ~(self.outbound & self._closed(space.family))
        if not network.per_link:
            targets = self._routes.targets(self._view.dst).only(self._routes.looked_up & ~self.outbound)
            self.going &= ~space.test(targets, topology.Topology(network).crowds[space.family])

    def _reassemble(self, view: View, fragments: Packets) -> Packets:
        """Returns the fragments that one side holds."""
        self.scrubs.append(walk := Walk(self.model, view, fragments))
        held = list(self._held(walk, fragments))
        self._found[Aspect.VERDICT] += held
        return self.space.union(packets for _, packets in held)

    def _with_luck(self, packets: Packets) -> Packets:
        """Those that are in the set if every `probability` and `max-pkt-rate` rule matches, or none does."""
        lucky = unlucky = variables = self.space.all
        for key, unknown in self.space.unknowns.items():
            if key[0] == "chance" or (key[0] == "spent" and key[1][0].max_pkt_rate):
                matches = unknown if key[0] == "chance" else ~unknown
                lucky, unlucky, variables = lucky & matches, unlucky & ~matches, variables & unknown
        return (packets & (lucky | unlucky)).exists(variables)

    def _reassemble_outbound(self, arrival: View, fragments: Packets) -> Packets:
        """Out of a bridge, any member that a fragment may leave by can ask for it."""
        space, bridges = self.space, self.model.network.bridges
        view = View.on_arrival(space)._replace(direction=Direction.OUT)
        interface = self._routes.lookup(arrival.dst)[0].replace(self._crossing, frames.home(self.model))
        leaves = ~space.test(interface, points([LOCAL.interface, NO_ROUTE.interface, *bridges]))
        held = self._reassemble(view._replace(interface=interface), fragments & leaves)
        for bridge, link in ((bridge, each.id) for bridge, members in bridges.items() for each in members):
            there = self._is(interface, bridge) & ~(self._crossing & space.among(space.arrival, link))
            view = view._replace(interface=space.whole(space.constant(8, link)))
            held |= self._reassemble(view, fragments & there & ~held)
        return held

    def _held(self, walk: Walk, fragments: Packets) -> Iterator[tuple[Hashable, Packets]]:
        configuration = self.model.configuration
        fates = {False: Fate.REASSEMBLED, True: Fate.REASSEMBLED_NO_DF}
        ipv4 = self.space.family is Family.INET
        if not configuration.main.lists[RuleList.SCRUB] and configuration.options.reassemble:
            yield fates[ipv4 and configuration.options.reassemble_no_df], fragments & ~walk.skipped
        for winner, packets in walk.scrub().wins.items():
            if isinstance(winner, Visit):
                yield winner, packets & self.space.unknown("reassembles", winner)
            elif scrub := reassembling(winner.rule):
                yield fates[ipv4 and scrub.no_df], packets
        self.inputs |= {("fragments", len(self.scrubs), key): cases for key, cases in walk.inputs.items()}

    def _pass(self, packets: Packets) -> None:
        space, direction = self.space, self._view.direction
        refused = packets & self._flawed & ~self.model.skipped(self._view.interface)
        self.going, packets = self.going & ~refused, packets & ~refused
        scrub = self._scrubs[direction] = Walk(self.model, self._view, packets).scrub()
        self.scrubs.append(scrub)
        view = self._view._replace(dscp=scrub.edits.dscp(self._view.dscp))
        walk = self.walks[direction] = Walk(self.model, view, packets).run()
        self.inputs |= scrub.inputs | walk.inputs
        self._view, self._logged[direction] = walk.view, walk.logged
        self.going &= ~packets | walk.passes
        if direction is Direction.IN:
            self._choose_tables(walk)
        for winner, won in walk.deciders.items():
            if isinstance(winner, Visit):
                self._obey_unknown(winner, won, walk)
            elif winner.rule.action is Action.PASS:
                self._obey(winner, won, walk, view.src)
            elif reply := winner.rule.block_return:
                answered = won & ~space.fragment & (space.all if self._modern else ~space.icmp)
                resettable = space.tcp & ~space.has_flags(RST, RST)
                for resets, own in ((True, answered & resettable), (False, answered & ~resettable)):
                    self._found[Aspect.REPLY].append((treatment.reply_text(reply, space.family, resets), own))
        allowed = (won for ref, won in walk.deciders.items() if isinstance(ref, Visit) or ref.rule.allow_opts)
        self.going &= ~(space.ip_options & packets & ~walk.skipped & ~space.union(allowed))

    def _choose_tables(self, walk: Walk) -> None:
        """Table 0 may hold any routes, so it can stand for one that unknown rules choose in both sets."""
        for table, packets in walk.edits.rtable.only(walk.passes).sets.items():
            if isinstance(table, int):
                self._routes.tables = self._routes.tables.put(packets, table)
            else:
                self.inputs[table, "rtable"] = Cases([(self.space.tag(None), packets)])

    def _obey(self, ref: RuleRef, packets: Packets, walk: Walk, source: Cases[Value]) -> None:
        rule, space, direction = ref.rule, self.space, self._view.direction
        state = treatment.state_of(self.model.configuration, ref)
        dialect = self.model.configuration.main.dialect
        texts = [treatment.state_text(state, direction, dialect, tcp) for tcp in (True, False)]
        parts = [packets] if texts[0] == texts[1] else [packets & space.tcp, packets & ~space.tcp]
        self._found[treatment.STATE[direction]] += zip(texts, parts, strict=False)
        if tcp_kind(rule.state, direction, dialect) is StateKind.SYNPROXY:
            self._proxied |= packets & walk.stateful & space.tcp & space.has_flags(SYN, SYN | ACK)
        if copies(rule):
            self._copying.append((direction, ref, packets))
        if rule.divert and direction is Direction.IN:
            self._divert(rule.divert, packets, walk)
        elif rule.route and not copies(rule) and (pool := rule.route.pool):
            replying = rule.route.kind is RouteKind.REPLY_TO
            if replying and state.if_bound and self._modern and direction is Direction.IN:
                back, _ = self._routes.lookup(space.whole(space.src))
                packets &= ~space.disagreement(back, frames.home(self.model))
            lost = packets & walk.passes
            for part, hop, via in self._hops(ref, pool, packets, source):
                lost &= ~part
                if not replying:
                    self._steer(part, hop, via)
            self.going &= ~lost
            if direction is Direction.OUT:
                self._logged[direction] &= ~lost
            if replying:
                label = self.model.route_label(ref, pool)
                self._found[treatment.REPLY_TO[direction]].append((label, packets & walk.stateful))

    def _obey_unknown(self, visit: Visit, packets: Packets, walk: Walk) -> None:
        space = self.space
        self._found[treatment.STATE[visit.direction]].append((visit, packets))
        self._found[Aspect.REPLY].append((visit, packets & ~walk.passes))
        hop, via = (space.chosen((visit, name), repr(visit), 8) for name in ("hop", "via"))
        self._steer(packets & space.unknown("routes", visit), space.whole(hop), via)

    def _divert(self, divert: Divert, packets: Packets, walk: Walk) -> None:
        space, view = self.space, self._view
        if divert.address is None or divert.address.family != space.family:
            self.going &= ~packets
            return
        self.going &= ~packets | walk.stateful
        dst = view.dst.put(packets, space.constant(space.family.bits, divert.address.value))
        dport = view.dport.put(packets, space.constant(16, divert.port)) if divert.port else view.dport
        self._view = view._replace(dst=dst, dport=dport)
        self._steer(packets, dst, space.constant(8, LOCAL.interface))
        self._steer(packets & self._routes.without_table(), dst, space.constant(8, NO_ROUTE.interface))

    def _hops(
        self, ref: RuleRef, pool: Pool, packets: Packets, source: Cases[Value]
    ) -> Iterator[tuple[Packets, Cases[Value], Value | None]]:
        """The packets that a route leads somewhere, with their next hop and the interface that it names."""
        space, network, direction = self.space, self.model.subject.network, self._view.direction
        width, hops = space.family.bits, []
        if opened := self.model.open_pool(ref, pool):
            hop = space.chosen(Choice(opened[0], direction, "hop None", 0), opened[0], width)
            yield packets & ~opened[1], space.whole(hop), None
        elif pool.addresses[0].address is None:
            hops.append((packets, self._view.dst, pool.addresses[0].interface))
        elif targets := self.model.targets(ref, pool):
            label, indexes = targets.label, ((0, len(targets.by_interface) - 1),)
            for number, (name, spans) in enumerate(targets.by_interface.items()):
                if label:
                    index = space.chosen(Choice(label, direction, "link", 0), label, 8, indexes)
                    hop = space.chosen(Choice(label, direction, f"hop {name}", 0), label, width, spans)
                    hops.append((packets & space.among(index, number), space.whole(hop), name))
                elif targets.network:
                    hops.append((packets, source.map(partial(space.grafted, targets.network)), name))
                else:
                    hops.append((packets, space.whole(space.constant(width, spans[0][0])), name))
        for part, addresses, name in hops:
            if name is None:
                yield part, addresses, None
            elif link := network.interface(name):
                yield part, addresses, space.constant(8, network.exit(space.family, 0, link.id).interface)

    def _steer(self, packets: Packets, target: Cases[Value], via: Value | None) -> None:
        self._routes.steer(packets, target, via)
        if self._view.direction is Direction.OUT:
            self._routes.tables = self._routes.tables.only(~packets)

    def _route(self) -> tuple[Cases[Value], Cases[Value]]:
        """The link and the next hop for which the packets are bound now. Drops those that have no route."""
        space, (interface, hops) = self.space, self._routes.find(self._view.dst)
        lost = self.going & self._is(interface, NO_ROUTE.interface)
        per_link = self.model.subject.network.per_link
        vouched = space.all if per_link else space.own | self.walks[Direction.IN].stateful
        for sure, packets in ((True, lost & vouched), (False, lost & ~vouched)):
            self._found[Aspect.REPLY].append((treatment.no_route_text(space.family, sure), packets))
        self.going &= ~lost
        return frames.leaving_by(self.model, interface), hops

    def _leave(self, ending: Ending, hops: Cases[Value]) -> None:
        self.going |= ending.packets
        if self.ethers:
            macs = frames.macs_on_leaving(ending.model, ending.view.interface, hops, self._bridged)
            self._ether(
                ending._replace(packets=ending.packets & ~self._is(ending.view.interface, LOCAL.interface)),
                macs,
            )
        self.endings.append(ending._replace(packets=ending.packets & self.going))

    def _sum_up(
        self, filtered: Packets, abroad: tuple[Ending, Cases[Value]] | None
    ) -> dict[Aspect, Cases[Any]]:
        space, view, found = self.space, self._view, self._found
        interface, hops = self._route()
        self._leave(Ending(self.model, view._replace(interface=interface), self.going), hops)
        if abroad:
            self._leave(*abroad)
            (_, new, foreign), gateways = abroad
            interface, hops = interface.replace(foreign, new.interface), hops.replace(foreign, gateways)
            view = view._replace(
                src=view.src.replace(foreign, new.src), dst=view.dst.replace(foreign, new.dst)
            )
        local, going = self._is(interface, LOCAL.interface), self.going
        found[Aspect.VERDICT] += [(Fate.DROPPED, filtered & ~going), (Fate.DELIVERED, going & local)]
        found[Aspect.VERDICT].append((Fate.FORWARDED, going & ~local))
        found[Aspect.LOG].append((True, filtered & space.union(self._logged.values())))
        found[Aspect.BRIDGED].append((True, self._bridged))
        self._sum_edits()
        self._sum_queues()
        self._sum_copies()
        aspects: dict[Aspect, Cases[Any]] = {
            aspect: Cases((value, packets) for value, packets in pairs if value)
            for aspect, pairs in found.items()
        }
        aspects[Aspect.REPLY] = aspects[Aspect.REPLY].only(filtered & self._answerable())
        for direction, walk in self.walks.items():
            aspects[treatment.STATE[direction]] = aspects[treatment.STATE[direction]].only(walk.stateful)
        aspects |= {
            Aspect.INTERFACE: interface.only(~local),
            Aspect.NEXT_HOP: hops.only(~local & ~self._bridged),
            **dict(zip(treatment.ENDS, self._ends(view), strict=True)),
            Aspect.TOS: view.dscp,
        }
        always = (Aspect.VERDICT, Aspect.REPLY, Aspect.LOG)
        return {aspect: cases if aspect in always else cases.only(going) for aspect, cases in aspects.items()}

    def _sum_queues(self) -> None:
        """The last to name a queue has its way. A reply meets the two states in the other order."""
        inbound, outbound = self.walks.values()
        queues = [inbound.edits.queues, outbound.edits.queues]
        queues = [
            *(each.queues for each in self.ethers[:1]),
            *queues,
            *(each.queues for each in self.ethers[1:]),
        ]
        self._found[Aspect.QUEUE] += reduce(Cases.under, queues).sets.items()
        kept = (walk.edits.queues.only(walk.stateful) for walk in (outbound, inbound))
        self._found[Aspect.REPLY_QUEUE] += reduce(Cases.under, kept).sets.items()

    def _sum_copies(self) -> None:
        space, model, found = self.space, self.model, self._found
        for direction, ref, packets in self._copying:
            assert ref.rule.route and ref.rule.route.pool
            hop = None if model.world.network else copy_hop(model.network, ref.rule, space.family)
            where = model.route_label(ref, ref.rule.route.pool) if model.world.network else hop
            found[treatment.COPY[direction]].append((where, packets))
            view = self._middle._replace(dscp=self._view.dscp) if direction is Direction.IN else self._view
            if where and direction is Direction.IN:
                for aspect, cases in zip(treatment.COPY_ENDS, self._ends(view), strict=True):
                    found[aspect] += cases.only(packets).sets.items()
            for link in (
                ([each.id for each in model.network.bridges.get(hop.iface, ())] or [hop.iface]) if hop else ()
            ):
                leaving = view._replace(interface=space.whole(space.constant(8, link)))
                self.copies.append(Ending(model, leaving, packets & self.going))

    def _ends(self, view: View) -> tuple[Cases[Value], ...]:
        ported = self.space.has_ports
        return view.src, view.sport.only(ported | self.space.requests), view.dst, view.dport.only(ported)

    def _sum_edits(self) -> None:
        space, found = self.space, self._found
        ipv4 = space.all if space.family is Family.INET else space.none
        mss: Cases[Hashable] = space.whole(None)
        prio = mss
        for direction, walk in self.walks.items():
            first, second = self._scrubs[direction].edits, walk.edits
            for aspect, name, where in (
                (Aspect.NO_DF, "no_df", ipv4),
                (Aspect.RANDOM_ID, "random_id", ipv4),
                (Aspect.LOG_ALL, "log_all", walk.stateful),
                (Aspect.REASSEMBLE_TCP, "reassemble_tcp", walk.stateful & space.tcp),
            ):
                found[aspect].append((True, (first.flags[name] | second.flags[name]) & where))
            found[Aspect.MAPPING].append((True, walk.independent))
            ttl = first.values["min_ttl"].combine(second.values["min_ttl"], treatment.larger)
            found[treatment.MIN_TTL[direction]] += ttl.sets.items()
            for edits in (first, second):
                mss = mss.combine(edits.values["max_mss"], treatment.smaller)
            prio = prio.combine(second.values["prio"], lambda old, new: new or old)
        syn = space.tcp & ~space.fragment & space.has_flags(SYN, SYN)
        found[Aspect.MAX_MSS] += mss.only(syn).sets.items()
        found[Aspect.PRIO] += prio.sets.items()

    def _answerable(self) -> Packets:
        space, family, network = self.space, self.space.family, self.model.subject.network
        crowds, own, hosted = topology.CROWD[family], space.none, space.all
        if not self.model.world.network:
            known = topology.Topology(network)
            crowds, hosted = known.crowds[family], space.within(space.src, topology.LOOPED[family])
            for hop in (each for each in known.own if each.family == family):
                source = space.among(space.src, hop.address)
                if topology.is_link_local(family, hop.address):
                    own |= source & space.test(frames.home(self.model), points([hop.iface]))
                else:
                    own, hosted = own | source, hosted | source
        other = space.within(space.src, topology.UNICAST[family]) & ~space.within(space.src, crowds) & ~own
        unanswered = space.icmp & ~space.among(space.icmp_type, *protocols.ICMP_ANSWERABLE[family])
        checked = space.tcp_or_udp | space.among(space.proto, ICMP_OF[family])
        return (
            space.own.ite(hosted if network.own_host else space.none, other)
            & ~space.within(space.dst, crowds)
            & ~space.fragment.ite(checked, unanswered)
        )
