"""Runs p4c's STF cases on the embedded engine. A case is packets to send, entries, and frames to expect."""

import re
from collections import defaultdict

from finsy.proto import p4r

from p4pf.engine import Switch

_UNUSED_PORT = 510
_NO_EFFECT = ("wait", "mirroring_get", "meter_get_rates", "register_read")  # these only print
_UPDATE = p4r.Update


def _by_tail(objects, name, name_of=lambda each: each.preamble.name):
    name = re.sub(r"\$(\d+)", r"[\1]", name)
    found = [each for each in objects if f".{name_of(each)}".endswith(f".{name}")]
    (one,) = [each for each in found if name_of(each) == name] or found
    return one


def _octets(number):
    return number.to_bytes((number.bit_length() + 7) // 8 or 1)


def _match(entry, field, text):
    text, _, prefix = text.partition("/")
    value, full = int(text.replace("*", "0"), 0), (1 << field.bitwidth) - 1
    digits = "f" if text.startswith("0x") else "1"
    free = int(text[:2] + re.sub(r"[^*]", "0", text[2:]).replace("*", digits), 0) if "*" in text else 0
    if free == full:
        return
    match = entry.match.add(field_id=field.id)
    if field.match_type == field.LPM:
        match.lpm.value = _octets(value)
        match.lpm.prefix_len = int(prefix) if prefix else (full ^ free).bit_count()
    elif field.match_type == field.TERNARY:
        match.ternary.value, match.ternary.mask = _octets(value), _octets(full ^ free)
    else:
        (match.exact if field.match_type == field.EXACT else match.optional).value = _octets(value)


class _Case:
    def __init__(self, switch, p4info):
        self._switch, self._p4info = switch, p4info
        self.sent, self.expected = defaultdict(list), defaultdict(list)
        self._nodes, self._groups = [], {}

    def _write(self, kind, **entity):
        self._switch.write([_UPDATE(type=kind, entity=p4r.Entity(**entity))])

    def packet(self, port, *data):
        for out, frame in self._switch.inject(int(port), bytes.fromhex("".join(data))):
            self.sent[out].append(frame.hex())

    def expect(self, port, *data):
        self.expected[int(port)].append("".join(data).lower())

    def add(self, name, *words):
        table = _by_tail(self._p4info.tables, name)
        *keys, action, params = re.match(r"(.*?)(\S+)\((.*)\)", " ".join(words)).groups()
        keys = keys[0].split()
        entry = p4r.TableEntry(table_id=table.preamble.id)
        priority = int(keys.pop(0)) if keys[0].isdecimal() else 0
        for name, text in (each.rsplit(":", 1) for each in keys):
            _match(entry, _by_tail(table.match_fields, name, lambda each: each.name), text)
        if any(each.match_type not in (each.EXACT, each.LPM) for each in table.match_fields):
            entry.priority = 1 + priority
        allowed = [
            each for each in self._p4info.actions if each.preamble.id in {r.id for r in table.action_refs}
        ]
        action, call = _by_tail(allowed, action), entry.action.action
        call.action_id = action.preamble.id
        for name, text in re.findall(r"(\w+):\s*(\w+)", params):
            number = next(each.id for each in action.params if each.name == name)
            call.params.add(param_id=number, value=_octets(int(text, 0)))
        self._write(_UPDATE.INSERT, table_entry=entry)

    def mc_mgrp_create(self, group):
        self._groups[group] = entry = p4r.MulticastGroupEntry(multicast_group_id=int(group))
        self._write(_UPDATE.INSERT, packet_replication_engine_entry={"multicast_group_entry": entry})

    def mc_node_create(self, instance, *ports):
        self._nodes.append([p4r.Replica(egress_port=int(port), instance=int(instance)) for port in ports])

    def mc_node_associate(self, group, node):
        self._groups[group].replicas.extend(self._nodes[int(node)])
        self._write(
            _UPDATE.MODIFY, packet_replication_engine_entry={"multicast_group_entry": self._groups[group]}
        )

    def mirroring_add(self, session, port):
        self._mirror(session, [p4r.Replica(egress_port=int(port))])

    def mirroring_add_mc(self, session, group):
        self._mirror(session, self._groups[group].replicas)

    def _mirror(self, session, replicas):
        entry = p4r.CloneSessionEntry(session_id=int(session), replicas=replicas)
        self._write(_UPDATE.INSERT, packet_replication_engine_entry={"clone_session_entry": entry})

    def register_write(self, name, index, value):
        entry = p4r.RegisterEntry(register_id=_by_tail(self._p4info.registers, name).preamble.id)
        if index is not None:
            entry.index.index = int(index)
        entry.data.bitstring = _octets(int(value, 0))
        self._write(_UPDATE.MODIFY, register_entry=entry)

    def register_reset(self, name):
        self.register_write(name, None, "0")

    def meter_set_rates(self, name, index, *rates):
        """Each rate is per microsecond, with its burst."""
        (cir, cburst), (pir, pburst) = (each.split(":") for each in rates)
        config = p4r.MeterConfig(
            cir=round(float(cir) * 1e6), cburst=int(cburst), pir=round(float(pir) * 1e6), pburst=int(pburst)
        )
        entry = p4r.MeterEntry(meter_id=_by_tail(self._p4info.meters, name).preamble.id, config=config)
        if index is not None:
            entry.index.index = int(index)
        self._write(_UPDATE.MODIFY, meter_entry=entry)

    def meter_array_set_rates(self, name, *rates):
        self.meter_set_rates(name, None, *rates)


def _fits(pattern, frame):
    """`*` is any digit. Without a final `$`, more may follow."""
    return re.match(pattern.replace("*", "."), frame)


def faults(program, p4info, stf):
    """How the engine's output differs from what the case expects. Raises EngineError if it refuses."""
    with Switch(cpu_port=_UNUSED_PORT, seed=1) as switch:
        switch.load(program, p4info)
        case = _Case(switch, p4info)
        for command, *words in filter(None, (line.partition("#")[0].split() for line in stf.splitlines())):
            if command not in _NO_EFFECT:
                getattr(case, command.lower())(*words)
    found = []
    for port in sorted({*case.sent, *case.expected}):
        sent, expected = case.sent[port], case.expected[port]
        # An `expect` with no bytes stands for any frames.
        if "" not in expected and not (len(sent) == len(expected) and all(map(_fits, expected, sent))):
            found.append(f"port {port}: expected {expected}, and got {sent}")
    return found
