// OpenBSD's packet filter as a v1model pipeline. The program is fixed: a rule set is table entries.

#include <core.p4>
#include <v1model.p4>

#include "protocols.p4"
#include "generated/layout.p4"   // layout.p4, with its codecs
#include "headers.p4"
#include "metadata.p4"
#include "parser/parser.p4"

#include "state/slots.p4"
#include "state/index.p4"
#include "state/ledger.p4"
#include "state/expiry.p4"
#include "state/chance.p4"
#include "state/start.p4"
#include "state/stations.p4"

#include "stages/martians.p4"
#include "stages/arrive.p4"
#include "stages/route.p4"
#include "stages/notes.p4"
#include "state/session.p4"
#include "stages/passes.p4"
#include "stages/bridge.p4"
#include "stages/early.p4"
#include "stages/account.p4"
#include "stages/ether.p4"
#include "stages/intake.p4"
#include "state/track.p4"
#include "stages/rewrite.p4"
#include "stages/neighborly.p4"
#include "stages/admit.p4"
#include "stages/queues.p4"
#include "stages/copies.p4"
#include "stages/deliver.p4"
#include "state/commands.p4"

// Each stage decides for itself whether it has work.
control pf(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    Sweep()       sweep;
    Commands()    commands;
    Describe()    describe;
    Intake()      intake;
    Sanity()      sanity;
    ReadNote()    read_note;
    FindSession() session;
    EarlyAccept() early;
    Inbound()     inbound;
    Route()       route;
    Forward()     forward;
    Bridge()      bridge;
    Outbound()    outbound;
    Cookies()     cookies;
    KeepState()   keep_state;
    Rewrite()     rewrite;
    WriteNote()   write_note;
    Deliver()     deliver;

    apply {
        sweep.apply(hdr.cells, std.ingress_global_timestamp);
        if (std.ingress_port == CPU_PORT && !hdr.inject.isValid() && !hdr.ethernet.isValid()) {
            commands.apply(hdr, std);
        } else {
            describe.apply(hdr, meta);
            intake.apply(hdr, meta, std);
            sanity.apply(hdr, meta, std);
            read_note.apply(meta);
            session.apply(hdr, meta);
            early.apply(meta);
            inbound.apply(meta);
            route.apply(hdr, meta, std);
            forward.apply(hdr, meta);
            bridge.apply(meta, std);
            outbound.apply(hdr, meta, std);
            cookies.apply(hdr, meta);
            keep_state.apply(hdr, meta, std);
            rewrite.apply(hdr, meta, std);
            write_note.apply(meta);
            deliver.apply(hdr, meta, std);
        }
    }
}

V1Switch(Parse(), CheckHeader(), pf(), Copies(), KeepChecksums(), Deparse()) main;
