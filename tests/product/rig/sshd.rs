//! An OpenSSH server of a test's own, which lets this account in to another world.

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use super::{BINARY, World, eventually, require, require_root, ssh::SshKey};

pub const ADDRESS: &str = "ssh://runner";
const SSHD: &str = "/usr/sbin/sshd";

pub struct Sshd {
    server: Child,
    /// The world that a login leads to.
    pub there: World,
}

impl Sshd {
    /// From then on, the user's `ssh runner` leads there, and counts the bytes that it sends.
    pub fn start(user: &World) -> Self {
        require_root();
        require(fs::exists(SSHD).unwrap(), "OpenSSH's server");
        // Where sshd confines what it does before a login. Its package leaves that to the boot.
        fs::create_dir_all("/run/sshd").unwrap();
        let (there, port) =
            (World::sandboxed(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let [host, login] = ["host", "login"].map(|name| SshKey::generate(&there, name, &[]).path);
        std::os::unix::fs::symlink(BINARY, there.root.join("bin/countersign")).unwrap();
        let (home, path) = (there.home(), format!("{}:/usr/bin:/bin", there.root.join("bin").display()));
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {host}\nAuthorizedKeysFile {login}.pub\nStrictModes no\nPidFile none\n\
             PasswordAuthentication no\nSetEnv COUNTERSIGN_HOME={}\n\
             ForceCommand printf 'Welcome, without an end of line'; PATH={path}; eval \"$SSH_ORIGINAL_COMMAND\"\n",
            home.display()
        );
        let mut sshd = Command::new(SSHD);
        sshd.args(["-D", "-e", "-f"]).arg(there.write("sshd_config", settings));
        let server = sshd.stdin(Stdio::null()).stderr(File::create(there.root.join("log")).unwrap()).spawn().unwrap();
        eventually("sshd to listen", || TcpStream::connect(("127.0.0.1", port)).ok());

        let known = user.write("known_hosts", format!("runner {}", fs::read_to_string(format!("{host}.pub")).unwrap()));
        let sent = user.root.join("sent");
        let relay = "import os, socket, sys, threading\n\
            link, count = socket.create_connection(('127.0.0.1', int(sys.argv[1]))), open(sys.argv[2], 'ab', 0)\n\
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)\n\
            def back():\n    while data := link.recv(65536): sys.stdout.buffer.write(data); sys.stdout.buffer.flush()\n    os._exit(0)\n\
            threading.Thread(target=back, daemon=True).start()\n\
            while data := os.read(0, 65536): count.write(b'%d\\n' % len(data)); link.sendall(data)\nos._exit(0)\n";
        let settings = format!(
            "Host runner\nIdentityFile {login}\nIdentitiesOnly yes\nUserKnownHostsFile {}\nProxyCommand python3 {} {port} {}\n",
            known.display(),
            user.write("count.py", relay).display(),
            sent.display()
        );
        user.install(
            "ssh",
            format!("#!/bin/sh\nexec /usr/bin/ssh -F {} \"$@\"\n", user.write("ssh_config", settings).display()),
        );
        Self { server, there }
    }

    /// On the wire, since it was last asked.
    pub fn bytes_sent_by(user: &World) -> u64 {
        let counts = fs::read_to_string(user.root.join("sent")).unwrap();
        user.write("sent", "");
        counts.lines().map(|count| count.parse::<u64>().unwrap()).sum()
    }

    pub fn stop(&mut self) {
        let _ = self.server.kill();
        self.server.wait().unwrap();
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.stop();
    }
}
