//! Programs that CI's test job installs from Debian's or Ubuntu's packages, and that conda-forge has too.

use serde::{Deserialize, Serialize};

use super::{shell, test_jobs::TestJob};

/// The known packages that one job installs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SystemPackages {
    /// The workflow, from the root of the repository.
    pub file: String,
    names: Vec<String>,
}

pub struct SystemProgram {
    /// By which the host is seen to have it.
    pub program: &'static str,
    pub in_debian: &'static str,
    pub in_conda: &'static str,
}

const fn known(program: &'static str, in_debian: &'static str, in_conda: &'static str) -> SystemProgram {
    SystemProgram { program, in_debian, in_conda }
}

/// No library is among them: a package that links one would find the host's, or none.
static KNOWN: &[SystemProgram] = &[
    known("7z", "p7zip-full", "p7zip"),
    known("convert", "imagemagick", "imagemagick"),
    known("ctags", "universal-ctags", "universal-ctags"),
    known("dot", "graphviz", "graphviz"),
    known("doxygen", "doxygen", "doxygen"),
    known("exiftool", "libimage-exiftool-perl", "exiftool"),
    known("expect", "expect", "expect"),
    known("ffmpeg", "ffmpeg", "ffmpeg"),
    known("fish", "fish", "fish"),
    known("flac", "flac", "libflac"),
    known("fzf", "fzf", "fzf"),
    known("git-lfs", "git-lfs", "git-lfs"),
    known("gs", "ghostscript", "ghostscript"),
    known("hg", "mercurial", "mercurial"),
    known("jq", "jq", "jq"),
    known("just", "just", "just"),
    known("lame", "lame", "lame"),
    known("mediainfo", "mediainfo", "mediainfo"),
    known("msgfmt", "gettext", "gettext"),
    known("nasm", "nasm", "nasm"),
    known("pandoc", "pandoc", "pandoc"),
    known("pdftotext", "poppler-utils", "poppler"),
    known("protoc", "protobuf-compiler", "libprotobuf"),
    known("qpdf", "qpdf", "qpdf"),
    known("rg", "ripgrep", "ripgrep"),
    known("rsvg-convert", "librsvg2-bin", "librsvg"),
    known("rsync", "rsync", "rsync"),
    known("shellcheck", "shellcheck", "shellcheck"),
    known("socat", "socat", "socat"),
    known("sox", "sox", "sox"),
    known("sqlite3", "sqlite3", "sqlite"),
    known("svn", "subversion", "subversion"),
    known("tcsh", "tcsh", "tcsh"),
    known("tesseract", "tesseract-ocr", "tesseract"),
    known("tmux", "tmux", "tmux"),
    known("tree", "tree", "tree"),
    known("xmllint", "libxml2-utils", "libxml2"),
    known("xsltproc", "xsltproc", "libxslt"),
    known("zip", "zip", "zip"),
    known("zsh", "zsh", "zsh"),
    known("zstd", "zstd", "zstd"),
];

impl SystemPackages {
    pub fn of(job: &TestJob) -> Self {
        let mut names = installed_by(job);
        names.retain(|name| KNOWN.iter().any(|known| known.in_debian == name));
        Self { file: job.file.clone(), names }
    }

    pub fn programs(&self) -> impl Iterator<Item = &'static SystemProgram> {
        KNOWN.iter().filter(|known| self.names.iter().any(|name| name == known.in_debian))
    }
}

/// The system's packages that the job installs, with apt or with an action that is named for one of the known.
pub fn installed_by(job: &TestJob) -> Vec<String> {
    let mut packages = Vec::new();
    for (_, words) in job.commands().filter_map(|command| shell::split(&command)) {
        if words.iter().any(|word| word == "apt-get" || word == "apt") {
            packages.extend(words.into_iter().skip_while(|word| word != "install").skip(1));
        }
    }
    let has_an_action = |it: &&SystemProgram| job.actions(&format!("/setup-{}@", it.in_debian)).next().is_some();
    packages.extend(KNOWN.iter().filter(has_an_action).map(|it| it.in_debian.to_owned()));
    packages
}
