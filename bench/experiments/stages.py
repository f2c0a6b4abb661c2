"""Where a packet's time goes: by taking stages away, and by sampling the switch's core with perf."""

import re
import shlex
import shutil
import subprocess
from collections import Counter
from subprocess import DEVNULL, PIPE

from p4pf.bench import rulesets, traffic
from p4pf.bench.experiments.stateful import ACTIVE
from p4pf.bench.experiments.stateless import MANY, random_ports
from p4pf.bench.run import Run, costs
from p4pf.bench.subjects import BMV2, ENGINE, KERNEL, Subject
from p4pf.bench.traffic import TCP, UDP, Plan

BARE = {KERNEL: "router", ENGINE: "relay", BMV2: "bmv2-bare"}
# The first pattern that matches a sample's object file and symbol names its part.
_PARTS = {
    "idle": r"\[k\] .*(idle|halt)",
    "eBPF program and its maps": r"\[k\] _*(bpf_|htab_|trie_|lookup_nulls_elem)",
    "kernel: sockets, veth, scheduling": r"\[k\]",
    "compiled pipeline and ports": r"^[0-9a-f]{8,}",
    "control plane": r"^\S*(python|grpc|protobuf)(?<!switch_grpc)|grpc::|grpc_|protobuf::",
    "resetting metadata": r"reset|mark_invalid|PHV",
    "parser and deparser": r"[Pp]arse|extract",
    "table lookups": r"Match|[Ll]ookup|[Tt]rie|ByteContainer|Table|lpm",
    "big-number arithmetic": r"gmp|bignum|multiprecision|bm::Data|bm::Field",
    "expressions and conditions": r"Expression|Conditional",
    "actions and registers": r"Action|Register|Counter|Meter|Pipeline|modify_field|assign",
    "allocation and copying": r"libc\.so|libstdc\+\+",
    "other": "",
}


def stages(run: Run) -> None:
    """CPU time for a packet as stages of the pipeline are added, and perf's view of an established one."""
    for name in run.firewalls:
        with run.subject(BARE[name]) as bare:
            _cost(run, name, "bare forwarding", bare, random_ports())
        with run.firewall(name, "pass no state\n") as firewall:
            firewall.pfctl("-d")
            _cost(run, name, "parse, check, route and deliver", firewall, random_ports())
            firewall.pfctl("-e")
            _cost(run, name, "and one rule", firewall, random_ports())
            if run.effort.thorough:
                firewall.load(rulesets.paper_rules(MANY))
                _cost(run, name, "and 10,000 rules", firewall, random_ports())
            firewall.load_text("pass no state\npass proto udp\n")
            _cost(run, name, "one rule, after a search for a session", firewall, random_ports())
            firewall.load_text(rulesets.stateful())
            for label, proto in ("UDP", UDP), ("TCP", TCP):
                run.open_flows(firewall, traffic.openings(ACTIVE, proto))
                plan = traffic.established(ACTIVE, proto)
                _cost(run, name, f"a {label} session in place of rules", firewall, plan)
            _sample(run, firewall, traffic.established(ACTIVE, TCP))


def _cost(run: Run, name: str, stage: str, subject: Subject, plan: Plan) -> None:
    run.settle(subject)
    for _ in range(run.effort.repeats):
        run.record("stages", name, stage, **costs(run.saturate(subject, plan, seconds=2 * run.effort.trial)))


def _sample(run: Run, subject: Subject, plan: Plan) -> None:
    if not shutil.which("perf"):
        run.note("The sampled profile is skipped: perf is not installed.")
        return
    data = str(subject.folder / "perf.data")
    record = [*shlex.split(f"perf record -q -N -e cpu-clock -F 2000 -C {run.cores.switch} -o"), data]
    # The shell speaks once perf is recording, and ends the recording when its input closes.
    command = [*record, "--", "sh", "-c", "echo; read nothing"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as recorder:
        if recorder.stdout and recorder.stdout.readline():
            run.saturate(subject, plan, seconds=8 * run.effort.trial)
    report = ["perf", "report", "-i", data, "--stdio", "-q", "--fields", "sample,dso,symbol"]
    parts = classify(subprocess.run(report, capture_output=True, text=True, check=False).stdout)
    if not parts:
        run.note("The sampled profile is skipped: perf could not record.")
    for part, samples in parts.most_common():
        run.record("profile", subject.name, part, share=samples / parts.total())


def classify(report: str) -> Counter[str]:
    parts: Counter[str] = Counter()
    for samples, place in re.findall(r"^ *(\d+) +(\S.*)$", report, re.MULTILINE):
        parts[next(part for part, pattern in _PARTS.items() if re.search(pattern, place))] += int(samples)
    del parts["idle"]
    return parts
