//! Asks systemd for a delegated scope, as `systemd-run --scope -p Delegate=yes` does, but for this process.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use nix::unistd::geteuid;
use zbus::{blocking::connection::Builder, zvariant::Value};

use super::placement::own_cgroup;

const PATIENCE: Duration = Duration::from_secs(25);

pub fn enter(name: &str) -> Result<(), String> {
    // Found by uid, since MCP hosts start their servers without XDG_RUNTIME_DIR.
    let bus = if geteuid().is_root() {
        "/run/dbus/system_bus_socket".to_owned()
    } else {
        format!("/run/user/{}/bus", geteuid())
    };
    if !Path::new(&bus).exists() {
        return Err(format!("there is no {bus}"));
    }
    let deadline = Instant::now() + PATIENCE;
    // Pid 0 is the sender, so the connection must stay until systemd has looked.
    let _connection = request(&bus, name).map_err(|cause| cause.to_string())?;
    while !own_cgroup(None).is_some_and(|ours| ours.ends_with(name)) {
        if Instant::now() > deadline {
            return Err("it did not move this process in time".to_owned());
        }
        thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

fn request(bus: &str, name: &str) -> zbus::Result<zbus::blocking::Connection> {
    let connection = Builder::address(format!("unix:path={bus}").as_str())?.method_timeout(PATIENCE).build()?;
    let properties: [(&str, Value<'_>); 4] = [
        ("Description", "countersign".into()),
        ("PIDs", vec![0u32].into()),
        ("Delegate", true.into()),
        ("CollectMode", "inactive-or-failed".into()),
    ];
    let auxiliary: [(&str, Vec<(&str, Value<'_>)>); 0] = [];
    let arguments = (name, "fail", &properties[..], &auxiliary[..]);
    connection.call_method(
        Some("org.freedesktop.systemd1"),
        "/org/freedesktop/systemd1",
        Some("org.freedesktop.systemd1.Manager"),
        "StartTransientUnit",
        &arguments,
    )?;
    Ok(connection)
}
