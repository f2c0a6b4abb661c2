"""Large and real rule sets, and packets aimed at their rules."""

import contextlib
import io
from ipaddress import IPv4Network

from p4pf.cli.main import main
from p4pf.compiler.addresses import AddressRange, Dynamic, Prefix, TableRef
from rules_support import CORPUS
from rules_support.generator import FLAGS
from rules_support.probes import address, is_forwardable, probe

REFUSED = ("04", "15")


def real_roots():
    roots = sorted(path.parents[1] for path in CORPUS.glob("real/*/etc/pf.conf")) if CORPUS else []
    return [root for root in roots if root.name[:2] not in REFUSED]


def starter_net(root):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["init", str(root / "etc" / "pf.conf"), "--root", str(root)]) == 0
    return output.getvalue()


def classbench(name, direction="in"):
    """A ClassBench set as pf.conf. Odd lines pass, and even lines block."""
    lines = []
    for number, line in enumerate((CORPUS / "classbench" / name).read_text().splitlines()):
        src, dst, sport, dport, proto, flags = line.lstrip("@").split("\t")[:6]
        proto = int(proto.split("/")[0], 16)
        value, mask = (int(part, 16) for part in flags.split("/"))
        sport, dport = (f"port {each.replace(' ', '')}" * (proto in (6, 17)) for each in (sport, dport))
        words = ["pass" if number % 2 else "block", direction, "quick inet", f"proto {proto}" * bool(proto)]
        words += [
            "from",
            src,
            sport.removesuffix("port 0:65535"),
            "to",
            dst,
            dport.removesuffix("port 0:65535"),
        ]
        if mask and proto == 6:
            words.append(f"flags {_letters(value >> 8)}/{_letters(mask >> 8)}")
        elif mask and proto == 1:
            words.append(f"icmp-type {value >> 8}")
        lines.append(" ".join([*words, "no state" * (number % 2)]))
    return "\n".join(lines) + "\n"


def _letters(flags):
    return "".join(letter for bit, letter in enumerate("FSRPAUEW") if flags >> bit & 1)


def random_prefixes(rng, count):
    """Distinct IPv4 prefixes outside the test networks, some inside others."""
    found = {}
    while len(found) < count:
        length = rng.choice((16, 20, 22, 24, 24, 24, 28, 32, 32, 32))
        found[rng.randrange(11 << 24, 127 << 24) & -1 << 32 - length, length] = None
    return [IPv4Network(each) for each in found]


def many_interfaces(count):
    """A net.toml with a host on each interface, and rules that tell the interfaces apart."""
    net = "".join(
        f'[interfaces.em{n}]\nport = {n}\naddresses = ["10.1.{n}.1/24"]\n'
        f'groups = ["{"odd" if n % 2 else "even"}"]\n'
        for n in range(1, count + 1)
    )
    net += "[neighbors]\n" + "".join(
        f'"10.1.{n}.2" = "02:00:00:00:{n:02x}:02"\n' for n in range(1, count + 1)
    )
    rules = ["block", "block in quick from urpf-failed", "pass out on odd received-on even no state"]
    for n in range(1, count + 1):
        rules.append(
            f"pass in on em{n} from (em{n}:network) to ! (em{n % count + 1}:network) tag T{n} no state"
        )
        rules.append(f"pass out on em{n} tagged T{(n + 1) % count + 1} no state")
    return net, "\n".join(rules) + "\n"


def aimed_packets(rng, configuration, count, hosts=()):
    """Each is drawn from one rule's own addresses, ports and protocol, or from just beside them."""
    network, refs = configuration.network, list(configuration.refs())
    links = [each for each in network.interfaces if each.port is not None]
    members = {key: list(table.addresses) for key, table in configuration.tables.items()}

    def pick(ref, endpoint, family):
        what, spans = endpoint.address, []
        if isinstance(what, TableRef):
            entries = members[configuration.table_key(ref.path, what.name)]
            what = rng.choice(entries).prefix if entries else None
        if isinstance(what, Dynamic):
            spans = [(e.value, e.prefix.last) for e in configuration.dynamic(what) if e.family == family]
        elif isinstance(what, Prefix | AddressRange) and what.family == family:
            spans = [(what.value if isinstance(what, Prefix) else what.first, what.last)]
        known = [int(each) for each in hosts if each.version == family]
        if spans and rng.random() < 0.9:
            first, last = rng.choice(spans)
            inside = [each for each in known if first <= each <= last]
            return rng.choice(inside) if inside else _near(rng, first, last, 32 if family == 4 else 128)
        if known and rng.random() < 0.6:
            return rng.choice(known)
        return rng.getrandbits(32) if family == 4 else 0x20010DB8 << 96 | rng.getrandbits(96)

    def port(endpoint):
        spans = endpoint.port.intervals() if endpoint.port else ()
        return _near(rng, *rng.choice(spans or [(1, 65535)]), 16)

    packets = []
    while len(packets) < count:
        ref = rng.choice(refs)
        rule = ref.rule
        family = rule.family or rng.choice((4, 4, 4, 6))
        named = (
            [each for each in network.members(rule.interface.name) if each in links] if rule.interface else []
        )
        packet = probe(
            network,
            rng.choice(named if named and rng.random() < 0.6 else links).name,
            address(family, pick(ref, rule.src, family)),
            address(family, pick(ref, rule.dst, family)),
            proto=rule.protocol or rng.choice((6, 17)),
            sport=port(rule.src),
            dport=port(rule.dst),
            icmp=None if rule.icmp_type is None else (rule.icmp_type, rule.icmp_code or 0),
            tcp_flags=rng.choice((2,) * 12 + FLAGS),
        )
        plain = packet.proto not in (0, 43, 44, 51, 60, 58 if family == 4 else 1) and packet.src != packet.dst
        if plain and is_forwardable(network, packet):
            packets.append(packet)
    return packets


def _near(rng, first, last, bits):
    return rng.choice([first, last, first - 1, last + 1] + [rng.randint(first, last)] * 8) % (1 << bits)
