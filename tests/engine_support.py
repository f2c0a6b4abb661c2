"""For the engine's tests: small programs written straight as JSON, and a plain P4Runtime client."""

import contextlib
import json
import queue
import re
import shutil
import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from finsy.proto import U128, p4i, p4r, p4r_grpc, rpc_status
from google.protobuf import text_format

from p4pf.common import bpf
from p4pf.engine import EngineError
from p4pf.engine.kernel import objects

CPU = 255
DEADLINE = 120
INSERT, MODIFY, DELETE = p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE
TABLE, ACTION = 0x02000001, 0x01000001


def _lacking():
    try:
        objects.clang()
    except EngineError as error:
        return str(error)
    return bpf.obstacle() or ""


TARGETS = [
    "embedded",
    pytest.param("kernel", marks=[pytest.mark.slow, pytest.mark.skipif(bool(_lacking()), reason=_lacking())]),
    pytest.param(
        "bmv2", marks=pytest.mark.skipif(not shutil.which("simple_switch_grpc"), reason="BMv2 is not on PATH")
    ),
]
STANDARD = {
    "ingress_port": 9, "egress_spec": 9, "egress_port": 9, "instance_type": 32, "packet_length": 32,
    "enq_timestamp": 32, "ingress_global_timestamp": 48, "egress_global_timestamp": 48, "mcast_grp": 16,
    "egress_rid": 16, "checksum_error": 1, "parser_error": 32, "priority": 3, "enq_qdepth": 19,
    "deq_qdepth": 19, "deq_timedelta": 32, "_padding": 3,
}  # fmt: skip
ERRORS = (
    "NoError", "PacketTooShort", "NoMatch", "StackOutOfBounds", "HeaderTooShort", "ParserTimeout",
    "ParserInvalidArgument",
)  # fmt: skip


def field(header, name):
    return {"type": "field", "value": [header, name]}


def number(value):
    return {"type": "hexstr", "value": hex(value)}


def operation(op, left, right, **more):
    return {"type": "expression", "value": {"op": op, "left": left, "right": right, **more}}


def assign(target, source):
    if source["type"] == "expression":
        source = {"type": "expression", "value": source}
    return {"op": "assign", "parameters": [target, source]}


def padded(fields):
    """Fields are (name, width) or (name, width, signed)."""
    spare = -sum(item[1] for item in fields) % 8
    return [list(item) for item in fields] + ([["pad", spare]] if spare else [])


def pack(fields, values):
    whole = size = 0
    for name, width, *_ in padded(fields):
        whole, size = whole << width | values.get(name, 0) % (1 << width), size + width
    return whole.to_bytes(size // 8)


def unpack(fields, data):
    whole, values = int.from_bytes(data), {}
    for name, width, *_ in reversed(padded(fields)):
        whole, values[name] = divmod(whole, 1 << width)
    return values


def _table(name, action, action_id, following, key=(), size=1, data=()):
    kinds = [kind for _, kind in key]
    return {
        "name": name, "id": action_id, "type": "simple", "max_size": size, "with_counters": bool(key),
        "match_type": next((kind for kind in ("range", "ternary", "lpm") if kind in kinds), "exact"),
        "key": [{"match_type": kind, "target": ["h", name], "mask": None} for name, kind in key],
        "support_timeout": False, "direct_meters": None, "action_ids": [action_id], "actions": [action],
        "base_default_next": following, "next_tables": {action: following},
        "default_entry": {"action_id": action_id, "action_const": not data, "action_data": list(data)},
    }  # fmt: skip


def program(fields, statements=(), key=None, size=1024):
    """Parses one header `h`, runs the statements, and sends it to the CPU port.

    With a key of (field, match kind) pairs, a table then sets `h.result`. Returns JSON and P4Info.
    """
    to_cpu = assign(field("standard_metadata", "egress_spec"), number(CPU))
    actions = [{"name": "run", "id": 0, "runtime_data": [], "primitives": [to_cpu, *statements]}]
    tables = [_table("start", "run", 0, "t" if key else None)]
    p4info = p4i.P4Info()
    if key:
        widths = {name: width for name, width, *_ in fields}
        primitives = [assign(field("h", "result"), {"type": "runtime_data", "value": 0})]
        data = [{"name": "result", "bitwidth": widths["result"]}]
        actions.append({"name": "set", "id": 1, "runtime_data": data, "primitives": primitives})
        stored = [(name, "ternary" if kind == "optional" else kind) for name, kind in key]
        tables.append(_table("t", "set", 1, None, stored, size, ["0x0"]))
        action = p4info.actions.add(preamble=p4i.Preamble(id=ACTION, name="set"))
        action.params.add(id=1, name="result", bitwidth=widths["result"])
        table = p4info.tables.add(preamble=p4i.Preamble(id=TABLE, name="t"), size=size)
        table.action_refs.add(id=ACTION)
        for index, (name, kind) in enumerate(key, 1):
            table.match_fields.add(id=index, name=name, bitwidth=widths[name], match_type=kind.upper())
    extract = {"op": "extract", "parameters": [{"type": "regular", "value": "h"}]}
    accept = {"type": "default", "value": None, "mask": None, "next_state": None}
    state = {"name": "start", "id": 0, "parser_ops": [extract], "transition_key": [], "transitions": [accept]}
    empty = {"action_profiles": [], "conditionals": []}
    source = {
        "__meta__": {"version": [2, 23]},
        "header_types": [
            {"name": "standard", "id": 0, "fields": list(STANDARD.items())},
            {"name": "h_t", "id": 1, "fields": padded(fields)},
        ],
        "headers": [
            {"name": "standard_metadata", "id": 0, "header_type": "standard", "metadata": True},
            {"name": "h", "id": 1, "header_type": "h_t", "metadata": False},
        ],
        "errors": [[name, code] for code, name in enumerate(ERRORS)],
        "parsers": [{"name": "parser", "id": 0, "init_state": "start", "parse_states": [state]}],
        "deparsers": [{"name": "deparser", "id": 0, "order": ["h"]}],
        "actions": actions,
        "pipelines": [
            {"name": "ingress", "id": 0, "init_table": "start", "tables": tables, **empty},
            {"name": "egress", "id": 1, "init_table": None, "tables": [], **empty},
        ],
    }
    return json.dumps(source).encode(), p4info


def compiled(stem):
    """The JSON and P4Info that p4c made, given their path without the suffixes."""
    p4info = text_format.Parse(Path(f"{stem}.p4info.txtpb").read_text(), p4i.P4Info())
    return Path(f"{stem}.json").read_bytes(), p4info


def sampler(name="sampler"):
    return compiled(Path(__file__).parent / "engine" / "sampler" / name)


def octets(value):
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)


def update(kind, **entity):
    return p4r.Update(type=kind, entity=p4r.Entity(**entity))


@contextlib.contextmanager
def process(target, address, *options, prefix=()):
    """A switch of either kind, as a process."""
    own = ["--cpu-port", str(CPU), "--grpc-server-addr", address]
    if target == "bmv2":
        command = ["simple_switch_grpc", "--no-p4", *options, "--", *own]
    else:
        command = [sys.executable, "-m", "p4pf.engine", *options, *own]
    if target == "kernel":
        command, prefix = [*command, "--kernel"], prefix or ("unshare", "--net")
    with subprocess.Popen([*prefix, *command], stdout=subprocess.PIPE, text=True) as running:
        try:
            if target != "bmv2":
                assert running.stdout.readline().startswith("ready")
            yield running
        finally:
            running.terminate() if target != "bmv2" else running.kill()
            running.wait(DEADLINE)


class Client:
    has_direct_counters = True

    def __init__(self, address, election_id=1, credentials=None):
        options = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.use_local_subchannel_pool", 1)]
        self.channel = (
            grpc.secure_channel(address, credentials, options)
            if credentials
            else grpc.insecure_channel(address, options)
        )
        self.stub = p4r_grpc.P4RuntimeStub(self.channel)
        self.election_id = U128.encode(election_id)
        self._requests = queue.SimpleQueue()
        self.stream = self.stub.StreamChannel(
            iter(self._requests.get, None), wait_for_ready=True, timeout=5 * DEADLINE
        )
        arbitration = p4r.MasterArbitrationUpdate(election_id=self.election_id)
        self._requests.put(p4r.StreamMessageRequest(arbitration=arbitration))
        self.is_primary = self.next_standing()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._requests.put(None)
        self.channel.close()

    def next_standing(self):
        response = next(self.stream)
        assert response.HasField("arbitration")
        return response.arbitration.status.code == 0

    def fitted(self, source):
        return (
            source if self.has_direct_counters else re.sub(rb'("with_counters": ?)true', rb"\1false", source)
        )

    def load(self, source, p4info, cookie=0):
        source = self.fitted(source)
        request = p4r.SetForwardingPipelineConfigRequest(
            election_id=self.election_id, action="VERIFY_AND_COMMIT"
        )
        request.config.CopyFrom(p4r.ForwardingPipelineConfig(p4info=p4info, p4_device_config=source))
        request.config.cookie.cookie = cookie
        self.stub.SetForwardingPipelineConfig(request, timeout=DEADLINE)

    def write(self, updates):
        """Returns each update's status code, by name."""
        try:
            self.stub.Write(p4r.WriteRequest(election_id=self.election_id, updates=updates), timeout=DEADLINE)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNKNOWN:
                raise
            status = rpc_status.Status.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"])
            names = {code.value[0]: code.name for code in grpc.StatusCode}
            return [names[p4r.Error.FromString(item.value).canonical_code] for item in status.details]
        return ["OK"] * len(updates)

    def read(self, **entity):
        responses = self.stub.Read(p4r.ReadRequest(entities=[p4r.Entity(**entity)]), timeout=DEADLINE)
        return [getattr(found, *entity) for response in responses for found in response.entities]

    def send(self, frame):
        self._requests.put(p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=frame)))

    def receive(self):
        return next(self.stream).packet.payload

    def exchange(self, frame):
        self.send(frame)
        return self.receive()
