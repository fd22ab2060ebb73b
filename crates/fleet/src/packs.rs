//! How a plan's trees travel: each as one archive, which a service signs for and a worker fetches once.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek, Write},
};

use countersign_format::{
    error::{AtPath, Code, Error, Result},
    fleet::{Manifest, Pack},
    ids::Sha256,
    plan::{Plan, SealedPlan, TreeSummary},
    units::MIB,
};
use countersign_host::{custody::Custody, home::Home};
use countersign_records::Local;
use countersign_store::{
    program_hashes::{recall, remember},
    shelf::{Content, Draft, Held, Shelf},
};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use sha2::Digest;

use crate::Database;

const PART_BYTES: u64 = 4 * MIB;

/// For a plan that this service has just made. Any service can then put it to a human, and any worker run it.
pub fn share_plan(local: &Local, database: &Database, plan: &SealedPlan) -> Result<()> {
    let mut packs: Vec<Pack> = Vec::new();
    for (shelf, tree) in trees_of(plan, &local.home)? {
        if packs.iter().all(|pack| pack.tree != tree.blake3) {
            packs.push(upload(&shelf, tree, &local.home, database)?);
        }
    }
    database.save_plan(plan, &local.runner.endorse(plan.digest(), packs.clone())?, &packs)
}

/// Gives every tree of the plan, held. `manifest` is the one that the runner has checked.
pub fn gather(plan: &Plan, manifest: &Manifest, local: &Local, database: &Database) -> Result<Vec<Held>> {
    let mut held = Vec::new();
    for (shelf, tree) in trees_of(plan, &local.home)? {
        held.push(shelf.verified(tree).or_else(|_| {
            // A job that needs the same tree waits here, and then finds it.
            let folder = local.home.state("fleet")?;
            let _turn = File::open(&folder).and_then(|turn| turn.lock().map(|()| turn)).at(&folder)?;
            let pack = manifest.packs.iter().find(|pack| pack.tree == tree.blake3).ok_or_else(altered)?;
            shelf.verified(tree).or_else(|_| download(pack, &shelf, tree, &local.home, database))
        })?);
    }
    Ok(held)
}

fn trees_of<'a>(plan: &'a Plan, home: &Home) -> Result<Vec<(Shelf, &'a TreeSummary)>> {
    let sources = plan.trials().iter().map(|trial| &trial.snapshot).chain([&plan.snapshot]);
    let sources = sources.map(|tree| Ok((Shelf::of_sources(home)?, tree)));
    sources.chain(plan.dependencies.iter().map(|wanted| Ok((Shelf::of_layers(home)?, wanted.supply.tree())))).collect()
}

/// The pack's hash is remembered here, and never taken from the database: it alone covers the files' dates and modes.
fn upload(shelf: &Shelf, tree: &TreeSummary, home: &Home, database: &Database) -> Result<Pack> {
    let memo = format!("pack {}", tree.blake3);
    if let Some(known) = recall::<Pack>(home, &memo)
        && database.keep_pack(&known.sha256)?
    {
        return Ok(known);
    }
    let (held, scratch) = (shelf.verified(tree)?, home.state("scratch")?);
    let mut file = tempfile::tempfile_in(&scratch).and_then(|file| archive(&held, file)).at(&scratch)?;
    let (sha256, bytes) = hash(&mut file).at(&scratch)?;
    for part in 0..bytes.div_ceil(PART_BYTES) {
        let mut piece = Vec::new();
        (&file).take(PART_BYTES).read_to_end(&mut piece).at(&scratch)?;
        database.save_part(&sha256, part.cast_signed(), &piece)?;
    }
    database.complete_pack(&sha256)?;
    let pack = Pack { tree: tree.blake3.clone(), sha256, bytes };
    remember(home, &memo, &pack);
    Ok(pack)
}

fn archive(held: &Held, file: File) -> io::Result<File> {
    let mut archive = tar::Builder::new(GzEncoder::new(BufWriter::new(file), Compression::fast()));
    archive.follow_symlinks(false);
    archive.sparse(false);
    for (name, path) in held.parts() {
        if path.is_dir() { archive.append_dir_all(name, path) } else { archive.append_path_with_name(path, name) }?;
    }
    Ok(archive.into_inner()?.finish()?.into_inner()?)
}

/// Nothing of it is unpacked before it has the hash that a service signed.
fn download(pack: &Pack, shelf: &Shelf, tree: &TreeSummary, home: &Home, database: &Database) -> Result<Held> {
    let custody = Custody::register(home)?;
    let (draft, scratch) = (Draft::new(&custody)?, home.state("scratch")?);
    let mut file = tempfile::tempfile_in(&scratch).at(&scratch)?;
    for part in 0..pack.bytes.div_ceil(PART_BYTES) {
        let piece = database.part(&pack.sha256, part.cast_signed())?;
        file.write_all(&piece[..piece.len().min(PART_BYTES as usize)]).at(&scratch)?;
    }
    if hash(&mut file).at(&scratch)? != (pack.sha256.clone(), pack.bytes) {
        return database.drop_pack(&pack.sha256).and(Err(altered()));
    }
    tar::Archive::new(GzDecoder::new(file)).unpack(draft.folder()).at(draft.folder())?;
    if Content::of(&draft.root()).at(draft.folder())?.blake3 != tree.blake3 {
        return Err(altered());
    }
    shelf.put(&format!("pack-{}", tree.blake3), &draft, tree, &())
}

/// Leaves the file at its start.
fn hash(file: &mut File) -> io::Result<(Sha256, u64)> {
    let (mut hasher, mut buffer, mut bytes) = (sha2::Sha256::new(), vec![0; 1 << 16], 0);
    file.rewind()?;
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
        bytes += count as u64;
    }
    file.rewind().map(|()| (hasher.into(), bytes))
}

fn altered() -> Error {
    Error::new(
        Code::PlanChanged,
        "the plan's source tree was altered in the database",
        "Plan again, which stores it afresh.",
    )
}
