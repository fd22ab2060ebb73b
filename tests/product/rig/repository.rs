//! Real git repositories, whose commits do not depend on the clock or on the user's configuration.

use std::{
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

pub struct Repository {
    pub path: PathBuf,
}

impl Repository {
    pub fn init(path: PathBuf, options: &[&str]) -> Self {
        std::fs::create_dir_all(&path).unwrap();
        let repository = Self { path };
        repository.git(&[&["init", "-q", "-b", "main"], options].concat());
        repository
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        super::write(&self.path.join(path), content.as_ref())
    }

    /// Commits these files and whatever else has changed. A file that starts with `#!` is executable.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            let file = self.write(path, content);
            if content.starts_with("#!") {
                std::fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
            }
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "change"]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.git_with_input(arguments, b"")
    }

    #[track_caller]
    pub fn git_with_input(&self, arguments: &[&str], input: &[u8]) -> String {
        let mut git = Command::new("git");
        git.current_dir(&self.path).args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]).args(arguments);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            git.envs(
                [("NAME", "Test"), ("EMAIL", "test@example.invalid"), ("DATE", "1600000000 +0000")]
                    .map(|(key, value)| (format!("GIT_{role}_{key}"), value)),
            );
        }
        let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }
}
