//! Turns a working tree's files into blobs as `git add` does, undoing what a checkout did to line endings and `$Id$`.
//!
//! Git is given copies, in a work tree and a database of their own. So it follows none of the user's links, and
//! cannot touch an object that the user already has.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::unix::ffi::OsStrExt,
};

use tempfile::TempDir;

use super::{
    Git,
    attributes::is_attributes_file,
    batch::Batch,
    checkout::Checkout,
    freeze::{Files, index_entry, refused},
    lfs::Pointer,
    listing::Kind,
    objects::ObjectDatabase,
};
use crate::model::{
    error::{AtPath, Result},
    ids::ObjectId,
};

pub struct Staging {
    work_tree: TempDir,
    /// Each copy, with its kind and the blob that the user's index has for it.
    copies: Vec<(Vec<u8>, Kind, Option<ObjectId>)>,
}

impl Staging {
    pub fn new(into: &ObjectDatabase) -> Result<Self> {
        Ok(Self { work_tree: TempDir::new_in(into.folder()).at(into.folder())?, copies: Vec::new() })
    }

    /// Fails with `UnexpectedEof` if `file` has fewer than `size` bytes.
    pub fn add(&mut self, name: &[u8], kind: Kind, tracked: Option<ObjectId>, size: u64, file: File) -> io::Result<()> {
        let copy = self.work_tree.path().join(OsStr::from_bytes(name));
        copy.parent().map_or(Ok(()), fs::create_dir_all)?;
        if io::copy(&mut file.take(size), &mut File::create_new(&copy)?)? < size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.copies.push((name.to_vec(), kind, tracked));
        Ok(())
    }

    /// Adds the copies to `files`, which has the rest of the tree, and their blobs to `into`.
    pub fn finish(self, files: &mut Files, checkout: &Checkout<'_>, into: &ObjectDatabase) -> Result<()> {
        if self.copies.is_empty() {
            return Ok(());
        }
        let mut folder = TempDir::new_in(into.folder()).at(into.folder())?;
        // It goes with `into`, which will read from it.
        folder.disable_cleanup(true);
        let objects = &ObjectDatabase::empty(&Git::find(&checkout.repository.search_path)?, into.hash, folder)?;
        let doing = "applying .gitattributes to the edited files";
        let git = Batch { objects, git_folder: objects.folder(), work_tree: self.work_tree.path(), doing };

        let known = self.entries_consulted(files, into, objects)?;
        git.ask(git.command().args(["update-index", "--add", "--replace", "-z", "--index-info"]), &known)?;
        let names: Vec<&[u8]> = self.copies.iter().map(|(name, ..)| &name[..]).collect();
        let mut add = git.command();
        add.args(["-c", "core.safecrlf=false", "-c", "core.looseCompression=0"]);
        add.args(checkout.autocrlf().into_iter().flat_map(|setting| ["-c", setting]));
        git.ask(add.args(["update-index", "--add", "--replace", "-z", "--stdin"]), &names)?;

        let index = git.ask::<&[u8]>(git.command().args(["ls-files", "-z", "--stage", "-v"]), &[])?;
        let mut added: Files = index
            .iter()
            .filter_map(|record| index_entry(record))
            .map(|(_, kind, id, path)| (path.to_vec(), (kind, id)))
            .collect();
        for (name, kind, _) in self.copies {
            let (_, id) = added.remove(&name).ok_or_else(|| refused(&name, "is not taken by git"))?;
            files.insert(name, (kind, id));
        }
        into.borrow(&objects.folder().join("objects"))
    }

    /// Index entries, with their blobs copied `to` the new database: the unedited attributes, and what each file was,
    /// because `text=auto` leaves a file alone that was committed with CRLF.
    fn entries_consulted(&self, files: &Files, from: &ObjectDatabase, to: &ObjectDatabase) -> Result<Vec<Vec<u8>>> {
        let attributes = files.iter().filter(|(name, (kind, _))| kind.is_blob() && is_attributes_file(name));
        let earlier = self.copies.iter().filter_map(|(name, _, tracked)| Some((name, tracked.as_ref()?)));
        let (mut reader, mut entries) = (from.reader()?, Vec::new());
        for (name, id) in attributes.map(|(name, (_, id))| (name, id)).chain(earlier) {
            // One that is huge, or that a partial clone lacks, is taken to have had no CRLF.
            let Ok(blob) = reader.read(id, "blob") else {
                reader = from.reader()?;
                continue;
            };
            // In place of the LFS filter, which would turn an unedited object back into its pointer.
            let copy = self.work_tree.path().join(OsStr::from_bytes(name));
            if Pointer::parse(&blob).is_some_and(|pointer| pointer.names(&copy)) {
                fs::write(&copy, &blob).at(&copy)?;
            }
            entries.push([format!("100644 {}\t", to.write("blob", &blob)?).as_bytes(), name].concat());
        }
        Ok(entries)
    }
}
