# A Linux runner for a Mac. From a checkout of countersign:
#
#   limactl start --name countersign packaging/lima.yaml
#
# It then prints the three steps that are left. This file has not been run under Lima.

minimumLimaVersion: 1.1.0
base: template://_images/debian-13
cpus: 4
memory: 8GiB
disk: 60GiB

# The runner is sent what it needs, and sees none of the Mac's files, keys or agent.
mounts: []
ssh:
  forwardAgent: false
  loadDotSSHPubKeys: false
containerd:
  system: false
  user: false

provision:
  - mode: system
    script: |
      #!/bin/bash
      set -euo pipefail
      export DEBIAN_FRONTEND=noninteractive
      if ! command -v rustup >/dev/null; then
        apt-get update
        apt-get install -y build-essential git python3 python3-venv nodejs npm rustup dbus-user-session
      fi
      # Takes countersign's source, as a tar.gz on standard input.
      cat >/usr/local/bin/install-countersign <<'END'
      #!/bin/bash
      set -euo pipefail
      source=$(mktemp -d -p ~)
      trap 'rm -rf "$source"' EXIT
      tar -xz --strip-components 1 -C "$source"
      rustup default stable
      cargo build --locked --release --no-default-features --manifest-path "$source/Cargo.toml"
      sudo install "$source/target/release/countersign" /usr/local/bin/
      countersign doctor
      END
      chmod 755 /usr/local/bin/install-countersign

message: |
  Install countersign there, from its source:
    git archive --format=tar.gz --prefix=countersign/ HEAD | limactl shell {{.Name}} install-countersign
  Put this line at the top of ~/.ssh/config:
    Include ~/.lima/{{.Name}}/ssh.config
  And this one at the top of ~/.config/countersign/config.toml:
    connect = "ssh://lima-{{.Name}}"
  Then run: countersign doctor
