// OpenBSD's packet filter as a v1model pipeline. The program is fixed: a rule set is table entries.

#include <core.p4>
#include <v1model.p4>

#include "constants.p4"
#include "cpu_headers.p4"
#include "headers.p4"
#include "metadata.p4"
#include "parser.p4"
#include "slots.p4"
#include "martians.p4"
#include "route.p4"
#include "intake.p4"
#include "session.p4"
#include "early.p4"
#include "filter.p4"
#include "framing.p4"
#include "filter_tally.p4"
#include "scrub.p4"
#include "passes.p4"
#include "tcp.p4"
#include "stamps.p4"
#include "steady.p4"
#include "track.p4"
#include "rewrite.p4"
#include "account.p4"
#include "deliver.p4"
#include "commands.p4"

control pf(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    Commands()    commands;
    Describe()    describe;
    Intake()      intake;
    Sanity()      sanity;
    Session()     session;
    Route()       route;
    EarlyAccept() early;
    Inbound()     inbound;
    Forward()     forward;
    Outbound()    outbound;
    Cookies()     cookies;
    KeepState()   keep_state;
    Rewrite()     rewrite;
    Deliver()     deliver;

    apply {
        if (hdr.order.isValid() || hdr.poll.isValid()) {
            commands.apply(hdr, std);
        } else if (hdr.transmit.isValid()) {
            std.egress_spec = (bit<9>) hdr.transmit.port;
            hdr.transmit.setInvalid();
        } else {
            describe.apply(hdr, meta);
            intake.apply(hdr, meta, std);
            if (GOING) { sanity.apply(hdr, meta, std); }
            if (GOING && MAY_HAVE_SESSION) {
                bit<32> states;
                gauges.read(states, GAUGE_STATES);
                if (states != 0 || !HAS(meta.ruleset.options, RULESET_STATELESS)) { session.apply(hdr, meta); }
            }
            if (GOING) {
                route.apply(hdr, meta, std);
                if (NO_SESSION) { early.apply(meta); }
                inbound.apply(hdr, meta);
            }
            if (GOING) { forward.apply(hdr, meta); }
            if (GOING) { outbound.apply(hdr, meta); }
            if (TCP_WITHOUT_SESSION) { cookies.apply(meta); }
            if (GOING && STATEFUL) { keep_state.apply(hdr, meta); }
            if (GOING) { rewrite.apply(hdr, meta); }
            deliver.apply(hdr, meta, std);
        }
    }
}

V1Switch(Parse(), CheckHeader(), pf(), LabelCopies(), KeepChecksums(), Deparse()) main;
