//! A first policy, which asks of every commit what one trusted run showed.

use std::collections::{BTreeMap, BTreeSet};

use super::{Approvers, Bounds, FORMAT, Matching, Policy, RequiredCheck, Runner, pins::Pin};
use crate::{
    ecosystems::{self, Defining},
    evidence::Authentic,
    model::{
        error::{Error, Result},
        outcome::CheckResult,
        plan::{Check, Declaration, Protection},
        text::decode_saved,
        units::KIB,
    },
    signing::{PublicKey, Signer},
    source::{Committed, path_within},
};

const MAX_SCRIPT_BYTES: u64 = 256 * KIB;
const HEADER: &str = "\
# What CI demands of a commit. Read it before you commit it: countersign's docs/ci.md explains each key.
# `files` and `absent` are a guess at what defines each check. Add whatever else could turn it into `true`.

";

pub fn draft(
    Authentic { receipt, plan, key_id, .. }: &Authentic,
    key: PublicKey,
    tree: &Committed<'_>,
) -> Result<String> {
    let (approval, limits) = (&receipt.approval, &plan.limits);
    let statement = approval.consent(key_id).bytes()?;
    let signer = approval.signature.as_ref().map(|signature| Signer::of(&statement, &signature.sshsig));
    let signer = signer.transpose().map_err(|fault| Error::storage(format!("the stored signature {fault}")))?;
    let name: String = approval.approver.account.replace(|c: char| !c.is_alphanumeric() && !"._-@".contains(c), "_");
    let enforced = |protection, limit| plan.isolation.has(protection).then_some(limit);
    let policy = Policy {
        format: FORMAT,
        matching: if receipt.worktree.is_some() { Matching::Tree } else { Matching::Commit },
        isolation: plan.isolation.level,
        require_logs: false,
        require_contract: plan.contract.is_some(),
        approval: Approvers {
            channels: Some(vec![approval.channel]),
            allowed_signers: None,
            signers: signer.as_ref().map(|signer| vec![format!("{name} {}", signer.public_key())]),
            require_touch: signer.is_some_and(|signer| signer.touched()),
        },
        runners: vec![Runner { name: Some(name), key, revoked: false }],
        limits: Bounds {
            cpu_millicores: enforced(Protection::CpuLimit, limits.cpu_millicores),
            memory_bytes: enforced(Protection::MemoryLimit, limits.memory_bytes),
            tasks: enforced(Protection::TaskLimit, limits.tasks),
            wall_ms: Some(limits.wall_ms),
            output_bytes: Some(limits.output_bytes),
        },
        checks: plan.checks.iter().zip(&receipt.checks).map(|ran| require(ran, tree)).collect::<Result<_>>()?,
    };
    Ok(format!("{HEADER}{}", toml::to_string(&policy).map_err(Error::storage)?))
}

fn require((check, result): (&Check, &CheckResult), tree: &Committed<'_>) -> Result<RequiredCheck> {
    let declaration = check.declaration();
    let mut found = Definitions { tree, cwd: &check.cwd, files: BTreeMap::new(), absent: BTreeSet::new() };
    for argv in declaration.commands() {
        // Whatever the command itself names: a script, a configuration file.
        argv.iter().flat_map(|word| word.rsplit('=').next()).for_each(|word| found.pin_named(word));
        found.scan(&argv.join(" "));
    }
    check.scripts.iter().filter_map(|script| script.text.as_ref()).for_each(|text| found.scan(text));
    let Declaration { argv, cwd, env, ok_exit_codes, setup, services } = declaration;
    Ok(RequiredCheck {
        name: check.name.clone(),
        argv,
        cwd,
        env,
        ok_exit_codes,
        setup,
        services,
        min_passed: result.tests.as_ref().map(|tests| tests.passed),
        when_changed: Default::default(),
        absent: Vec::from_iter(found.absent).try_into().map_err(Error::storage)?,
        files: found.files,
    })
}

struct Definitions<'a> {
    tree: &'a Committed<'a>,
    cwd: &'a str,
    files: BTreeMap<String, Pin>,
    absent: BTreeSet<String>,
}

impl Definitions<'_> {
    /// Shell text: pins what its tools read, and the scripts that it starts.
    fn scan(&mut self, text: &str) {
        let words: Vec<&str> = text
            .split(|c: char| c.is_whitespace() || "\"'`;&|()<>=@".contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        for (before, &word) in [&""].into_iter().chain(&words).zip(&words) {
            let is_a_program = path_within(self.cwd, word).is_some_and(|path| self.tree.may_be_a_program(&path));
            if is_a_program || ecosystems::is_a_script(before, word) {
                self.pin_named(word);
            }
            for Defining { name, except, searched_upwards } in ecosystems::defining_files(word) {
                let levels = if searched_upwards { self.cwd.split('/').count() } else { 0 };
                let paths = (0..=levels).filter_map(|up| path_within(self.cwd, &("../".repeat(up) + name)));
                paths.collect::<Vec<_>>().into_iter().for_each(|path| self.pin(path, except));
            }
        }
    }

    fn pin_named(&mut self, word: &str) {
        if let Some(path) = path_within(self.cwd, word).filter(|path| self.tree.leads_to_a_file(path)) {
            self.pin(path, &[]);
        }
    }

    fn pin(&mut self, path: String, except: &[&str]) {
        let path = self.tree.link_or_submodule_above(&path).unwrap_or(path);
        if self.files.contains_key(&path) {
            return;
        }
        let except: Vec<String> = except.iter().map(|&pointer| pointer.to_owned()).collect();
        let part = (!except.is_empty()).then(|| Pin::manifest(self.tree, &path, except)).flatten();
        let Some(pin) = part.or_else(|| Pin::whole(self.tree, &path)) else {
            self.absent.insert(format!("/{}", globset::escape(&path)));
            return;
        };
        self.files.insert(path.clone(), pin);
        if let Some(target) = self.tree.link_target(&path) {
            return self.pin(target, &[]);
        }
        let text = self.tree.read(&path, MAX_SCRIPT_BYTES).map(|bytes| decode_saved(&bytes)).unwrap_or_default();
        if ecosystems::holds_commands(&path, &text) {
            self.scan(&text);
        }
    }
}
