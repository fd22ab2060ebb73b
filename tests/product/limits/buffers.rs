//! Memory that the kernel holds for a check, which cgroup v1 counts apart from the rest.

use crate::rig::probe;

/// With no limit these connections take over 400 MiB.
const FILL: &str = "\
import socket
listener, kept, held = socket.create_server(('127.0.0.1', 0)), [], 0
for _ in range(150):
    sender = socket.create_connection(listener.getsockname())
    kept += [sender, listener.accept()[0]]
    sender.setblocking(False)
    try:
        while held < 300 << 20:
            held += sender.send(bytes(65536))
    except BlockingIOError:
        pass
print(held >> 20)
raise SystemExit(held >= 300 << 20)";

#[test]
fn loopback_buffers_are_no_way_round_the_memory_limit() {
    let Some((world, _)) = probe::world() else { return };
    world.profile("patient", &[("memory_mib", 256), ("wall_seconds", 200)]);
    let run = world.run_check(&["python3", "-c", FILL], &["--profile", "patient"]);
    // Version 2 charges the buffers to the memory limit, and may kill for them.
    let outcome = &run["checks"][0]["outcome"];
    assert!(outcome == "passed" || outcome == "out_of_memory", "{outcome}: {}", world.output_of(&run));
}
