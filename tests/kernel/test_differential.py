"""The kernel switch sends and counts what the embedded engine does: on this kernel, and on Debian's 6.1."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conversations import CONVERSATIONS, RULES, converse
from finsy.proto import p4r
from kernel_support import CPU, by_port, play
from lab_support import FULL, ROOT, needs_kernel, needs_root
from rules_support import NET, NETWORK

from p4pf.controller.rulesets.files import Startup
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.engine import Switch
from p4pf.engine.kernel import objects
from p4pf.replay.rig import Rig
from p4pf.topo.namespaces import private_network

SEED = 1
GUEST = ROOT / ".venv/guest"
MODULES = (
    "virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci netfs fscache 9pnet "
    "9pnet_virtio 9p veth sch_ingress cls_bpf"
)
INIT = """#!/busybox sh
for module in {modules}; do /busybox insmod /$module.ko; done
/busybox mkdir /host
/busybox mount -t 9p -o ro,version=9p2000.L,msize=524288,cache=loose host /host
for kind in proc:proc sysfs:sys devtmpfs:dev; do /busybox mount -t ${{kind%:*}} none /host/${{kind#*:}}; done
PATH=/usr/sbin:/usr/bin:/sbin:/bin /busybox chroot /host {command}
/busybox poweroff -f
"""


def record(folder, conversations):
    """All that the controller and the conversations give the engine, and what it answers."""
    steps, p4info = [], Pipeline.builtin().p4info

    def noting(name, note):
        plain = getattr(Switch, name)

        def noted(switch, *given):
            answer = plain(switch, *given)
            steps.append(note(answer, *given))
            return answer

        patch.setattr(Switch, name, noted)

    def texts(messages):
        return [each.SerializeToString().hex() for each in messages]

    (folder / "pf.conf").write_text(RULES)
    (folder / "net.toml").write_text(NET)
    with pytest.MonkeyPatch.context() as patch:
        noting("set_clock", lambda _, time: ["clock", time, None])
        noting("write", lambda _, request: ["write", request.hex(), None])
        noting("read", lambda found, entity: ["read", *texts([entity]), texts(found)])
        noting("inject", lambda sent, port, frame: ["frame", [port, frame.hex()], by_port(sent)])
        with Rig(Startup(folder / "pf.conf", folder / "net.toml"), SEED, None, captured=False) as rig:
            assert sum(bool(effects.sent) for effects in converse(rig, conversations)) > 2 * conversations
            for counter in p4info.counters:
                if counter.size <= 2048:
                    rig._engine.read(p4r.Entity(counter_entry={"counter_id": counter.preamble.id}))
    config = p4r.ForwardingPipelineConfig(p4info=p4info).SerializeToString().hex()
    return {"ports": list(NETWORK.ports), "seed": SEED, "config": config, "steps": steps}


def frames_out(recording):
    return [port for step, _, sent in recording["steps"] if step == "frame" for port, _ in sent]


@needs_root
@needs_kernel
def test_no_frame_and_no_count_differs(tmp_path):
    recording = record(tmp_path, CONVERSATIONS)
    with private_network():
        assert play(recording) == len(frames_out(recording))
    assert {CPU, *recording["ports"]} == set(frames_out(recording))


@needs_root
@needs_kernel
@pytest.mark.slow
@pytest.mark.skipif(not FULL, reason="it takes clang-19 and a minute; set P4PF_FULL")
def test_a_variant_is_compiled_on_demand_and_agrees(tmp_path):
    recording = record(tmp_path, 200)
    with private_network():
        assert play(recording, objects.PROGRAM.with_name("p4pf.json")) == len(frames_out(recording))


@pytest.mark.slow(minutes=6)
@pytest.mark.skipif(
    not (shutil.which("qemu-system-x86_64") and (GUEST / "boot").exists() and os.uname().machine == "x86_64"),
    reason="it takes qemu-system-x86 and Debian 12's kernel, which scripts/unpack-guest fetches",
)
@pytest.mark.timeout(900)
def test_debians_oldest_kernel_takes_the_program_and_agrees(tmp_path):
    recording = record(tmp_path, 60)
    (tmp_path / "recording.json").write_text(json.dumps(recording))
    start = tmp_path / "start"
    start.mkdir()
    shutil.copy(GUEST / "bin/busybox", start)
    for name in MODULES.split():
        shutil.copy(next(GUEST.glob(f"lib/modules/**/{name}.ko")), start)
    command = f"{sys.executable} {ROOT}/tests/kernel_support.py {tmp_path}/recording.json"
    (start / "init").write_text(INIT.format(modules=MODULES, command=command))
    (start / "init").chmod(0o755)
    with (tmp_path / "initrd").open("wb") as initrd:
        names = "\n".join(os.listdir(start)).encode()
        subprocess.run(
            ["./busybox", "cpio", "-o", "-H", "newc"], input=names, stdout=initrd, cwd=start, check=True
        )
    machine = [
        "qemu-system-x86_64",
        "-accel",
        "tcg",
        "-cpu",
        "max,-fsrm,-erms",  # the verifier moves much memory, and `rep movsb` is emulated byte by byte
        "-m",
        "1536",
        "-nic",
        "none",
        "-nographic",
    ]
    machine += ["-kernel", next(Path(GUEST, "boot").glob("vmlinuz-*")), "-initrd", tmp_path / "initrd"]
    machine += ["-no-reboot", "-append", "console=ttyS0 quiet panic=-1 mitigations=off"]
    machine += ["-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"]
    said = subprocess.run(machine, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=400)
    assert re.search(rf"Linux 6\.1\.\S+ passed {len(frames_out(recording))} frames", said.stdout), (
        said.stdout[-3000:] + said.stderr
    )
