//! Publishing every run of a repository to a branch there. It only ever adds, so the forge can refuse all else.

use std::{
    fs::File,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use countersign_format::{
    error::{AtPath, Code, Error, Result},
    ids::{CommitId, Sha256},
    outcome::Verdict,
    receipt::read_stored,
    units::now,
};
use countersign_git::{Git, RECEIPTS_BRANCH, folder_on_the_branch, program::not_started};
use countersign_host::{
    output::warn,
    programs::{Running, SearchPath},
};
use countersign_records::bundle::Bundle;
use countersign_store::{Records, config::Destination};
use url::Url;

use crate::{
    Bell, Database, Dispatcher,
    complaints::Complaints,
    database::{Seen, Unpublished},
};

const PATIENCE: Duration = Duration::from_secs(300);
const LOOK_EVERY: Duration = Duration::from_secs(10);
/// Runs that end meanwhile share a commit.
const PAUSE: Duration = Duration::from_secs(1);
/// Receipts become visible a little out of the order of their numbers.
const STRAGGLERS: i64 = 10_000;

pub struct Publisher {
    database: Arc<Database>,
    destination: Destination,
    /// What the database knows the remote by, as its URL may hold a token.
    id: Sha256,
    git: Git,
    /// A bare repository with the branch's tip.
    folder: PathBuf,
    failing: Arc<AtomicU64>,
}

impl Publisher {
    pub fn new(dispatcher: &Dispatcher, destination: &Destination) -> Result<Self> {
        let id = Sha256::of(destination.remote.as_bytes());
        Ok(Self {
            database: Arc::clone(&dispatcher.database),
            destination: destination.clone(),
            git: Git::find(&SearchPath::outside(None))?,
            folder: dispatcher.local.home.state(&format!("fleet/published/{id:.16}"))?,
            failing: Arc::clone(&dispatcher.failing_remotes),
            id,
        })
    }

    /// If two services push at once, the remote refuses one, which then finds less to do.
    pub fn keep_publishing(&self, ended: &Bell) {
        let (mut complaints, mut seen) = (Complaints::default(), Seen::default());
        let mut was_failing = false;
        loop {
            let heard = ended.so_far();
            let published = complaints.about(self.publish_some(&mut seen));
            match (std::mem::replace(&mut was_failing, published.is_none()), &published) {
                (false, None) => _ = self.failing.fetch_add(1, Ordering::Relaxed),
                (true, Some(_)) => _ = self.failing.fetch_sub(1, Ordering::Relaxed),
                _ => {}
            }
            match published.flatten() {
                Some(first) => seen.up_to = seen.up_to.max(first - STRAGGLERS),
                None => _ = ended.wait(heard, LOOK_EVERY),
            }
            thread::sleep(PAUSE);
        }
    }

    /// Gives the lowest number among the receipts, if there were any.
    fn publish_some(&self, seen: &mut Seen) -> Result<Option<i64>> {
        let (mut numbers, mut files) = (Vec::new(), Vec::new());
        for receipt in self.database.unpublished(self.id.as_ref(), &self.destination.sources, seen)? {
            let number = receipt.id;
            match self.files_of(receipt) {
                Ok(more) => {
                    files.extend(more);
                    numbers.push(number);
                }
                Err(why) if why.code == Code::DatabaseUnavailable => return Err(why),
                Err(why) => {
                    warn(&format!("a receipt is not published, and is tried again at the next start: {why}"));
                    seen.unreadable.push(number);
                }
            }
        }
        if !files.is_empty() {
            let _turn = File::open(&self.folder).and_then(|turn| turn.lock().map(|()| turn)).at(&self.folder)?;
            self.commit(self.fetch()?.as_ref(), &files)?;
            self.git(
                &[
                    "push",
                    "--quiet",
                    "--",
                    &self.destination.remote,
                    &format!("refs/next:refs/heads/{RECEIPTS_BRANCH}"),
                ],
                &[],
            )?;
        }
        self.database.mark_published(self.id.as_ref(), &numbers)?;
        Ok(numbers.into_iter().min())
    }

    /// One that does not hold would fail its commit for good. Its folder is named by its hash, so none replaces another.
    fn files_of(&self, unpublished: Unpublished) -> Result<Vec<(String, Vec<u8>)>> {
        let Unpublished { envelope, signer, is_late, .. } = unpublished;
        let receipt = read_stored(&envelope)?;
        // The receipt that voids it may be by a key that the policy lacks.
        if is_late && receipt.verdict != Verdict::Failed {
            return Ok(Vec::new());
        }
        let bundle = Bundle::new(envelope, &receipt, &self.database.plan(&receipt.plan_digest)?)?;
        let sha256 = bundle.authentic(&[signer?])?.sha256;
        let folder = format!("{}/{}-{sha256:.32}", folder_on_the_branch(&receipt.tree), receipt.run_id);
        Ok(bundle.files().iter().map(|(name, bytes)| (format!("{folder}/{name}"), bytes.clone())).collect())
    }

    /// Gives the branch's tip, if the remote has that branch.
    fn fetch(&self) -> Result<Option<CommitId>> {
        let (remote, branch) = (self.destination.remote.as_str(), format!("refs/heads/{RECEIPTS_BRANCH}"));
        let listed = self.git(&["ls-remote", "--", remote, "HEAD", &branch], &[])?;
        let format = if listed.find('\t') == Some(64) { "--object-format=sha256" } else { "--object-format=sha1" };
        self.git(&["init", "--quiet", "--bare", "--template=", format], &[])?;
        if !listed.lines().any(|line| line.split_once('\t').is_some_and(|(_, name)| name == branch)) {
            return Ok(None);
        }
        self.git(&["fetch", "--quiet", "--no-tags", "--depth=1", "--", remote, &format!("+{branch}:refs/tip")], &[])?;
        self.git(&["rev-parse", "refs/tip"], &[])?.trim().parse().map(Some)
    }

    fn commit(&self, parent: Option<&CommitId>, files: &[(String, Vec<u8>)]) -> Result<()> {
        let data = |bytes: &[u8]| [format!("data {}\n", bytes.len()).as_bytes(), bytes, b"\n"].concat();
        let mut stream =
            format!("reset refs/next\ncommit refs/next\ncommitter countersign <> {} +0000\n", now().as_second())
                .into_bytes();
        stream.extend(data(b"Add receipts\n"));
        stream.extend(parent.map(|parent| format!("from {parent}\n")).unwrap_or_default().into_bytes());
        for (path, bytes) in files {
            stream.extend(format!("M 100644 inline {path}\n").into_bytes().into_iter().chain(data(bytes)));
        }
        stream.extend(b"done\n");
        self.git(&["fast-import", "--quiet", "--force", "--done"], &stream).map(drop)
    }

    /// With the account's own settings and credentials, and no hook.
    fn git(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        let mut git = Command::new(self.git.path());
        git.current_dir("/").env("GIT_DIR", &self.folder).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::piped());
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "gc.autoDetach=false"]).args(arguments);
        let mut running = Running::start(&mut git, PATIENCE).map_err(not_started)?;
        // If git ends early, its own complaint says more than a broken pipe.
        let _ = running.stdin().map(|mut pipe| pipe.write_all(input));
        let (printed, ended) = running.finish().map_err(not_started)?;
        if ended.status.success() {
            return Ok(String::from_utf8_lossy(&printed).into_owned());
        }
        let said = without_the_login(ended.stderr.lines().next().unwrap_or_default(), &self.destination.remote);
        let message = format!("publishing the runs of {} failed: {said:.500}", self.destination.sources.join(", "));
        Err(Error::new(Code::GitFailed, message, "It is tried again. See that this account can push to that remote."))
    }
}

/// A token may stand for the user or for the password, and git repeats a URL in more than one form.
fn without_the_login(said: &str, remote: &str) -> String {
    let Ok(url) = Url::parse(remote) else { return said.to_owned() };
    let secrets = [url.password().unwrap_or_default(), url.username()].into_iter().filter(|it| !it.is_empty());
    secrets.fold(said.replace(remote, "the remote"), |said, secret| said.replace(secret, "[login]"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn gits_complaint_shows_no_token() {
        let said = super::without_the_login("no Password for 'https://t0ken@host'", "https://t0ken@host/a.git");
        assert_eq!(said, "no Password for 'https://[login]@host'");
    }
}
