//! The commit log and multixacts, which are arrays spread over files of 32 pages.
//!
//! ```text
//! pg_xact (clog.c)                   2 bits per transaction, the lowest first
//! pg_multixact/offsets (multixact.c) per multixact, the u32 index of its first member
//! pg_multixact/members               409 groups a page: 4 lock-mode bytes, then 4 xids
//! ```

use std::path::PathBuf;

use super::directory::DataDirectory;
use super::error::Error;
use super::tree::FileTree;
use crate::pg::{PAGE_SIZE, Xid};

const FILE_LEN: u64 = 32 * PAGE_SIZE as u64;
const MEMBER_GROUP_LEN: u64 = 20;
const MEMBER_GROUPS_PER_PAGE: u64 = PAGE_SIZE as u64 / MEMBER_GROUP_LEN;
const FIRST_UPDATING_MODE: u8 = 4;

/// Each member is a running backend or prepared transaction, of which there are at most 2^18 each.
const MAX_MEMBERS: u32 = 1 << 19;

/// What the commit log says of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum XactStatus {
    /// Running, prepared, lost in a crash, or finished since the last checkpoint.
    InProgress,
    Committed,
    Aborted,
    /// A subtransaction whose parent was in the middle of committing.
    SubCommitted,
}

/// Looks up outcomes as of [`DataDirectory::replay_start`] or later.
pub(crate) struct CommitLog<'a> {
    directory: &'a DataDirectory,
    log: Slru,
}

impl CommitLog<'_> {
    /// `None` if the transaction is so old that vacuum has cut it from the log.
    pub(crate) fn status(&mut self, xid: Xid) -> Result<Option<XactStatus>, Error> {
        use XactStatus::{Aborted, Committed, InProgress, SubCommitted};
        if !xid.is_normal() {
            return Ok(Some(if xid.is_valid() { Committed } else { Aborted }));
        }
        let control = self.directory.control();
        match self.log.get(u64::from(xid.0 / 4))? {
            Some([byte]) => {
                let bits = byte >> (xid.0 % 4 * 2) & 3;
                Ok(Some([InProgress, Committed, Aborted, SubCommitted][usize::from(bits)]))
            }
            None if xid.precedes(control.oldest_xid) => Ok(None),
            // A new page of the log is first written out by the next checkpoint.
            None if !xid.precedes(control.next_xid) || self.directory.is_base_backup() => {
                Ok(Some(InProgress))
            }
            None => Err(self.log.lacks(format!("transaction {xid}"))),
        }
    }
}

impl DataDirectory {
    pub(crate) fn commit_log(&self) -> CommitLog<'_> {
        CommitLog { directory: self, log: Slru::new(self, "pg_xact") }
    }

    /// The member of a multixact that updated or deleted the row, if not all were lockers.
    pub(crate) fn multixact_updater(&self, multi: u32) -> Result<Option<Xid>, Error> {
        let entry = || format!("multixact {multi}");
        let mut offsets = Slru::new(self, "pg_multixact/offsets");
        let mut members = Slru::new(self, "pg_multixact/members");
        let first = self.first_member(&mut offsets, multi)?;
        let end = self.first_member(&mut offsets, multi.wrapping_add(1).max(1))?;
        let (first, end) = (first.zip(end))
            .filter(|(first, end)| end.wrapping_sub(*first) <= MAX_MEMBERS)
            .ok_or_else(|| offsets.lacks(entry()))?;
        for index in (0..end.wrapping_sub(first)).map(|nth| first.wrapping_add(nth)) {
            match members.member(index)? {
                Some((mode, xid)) if mode >= FIRST_UPDATING_MODE => return Ok(Some(xid)),
                // Index 0 is skipped when the counter wraps; any other blank is not yet written.
                Some((_, xid)) if xid.is_valid() || index == 0 => {}
                _ => return Err(members.lacks(entry())),
            }
        }
        Ok(None)
    }

    fn first_member(&self, offsets: &mut Slru, multi: u32) -> Result<Option<u32>, Error> {
        let control = self.control();
        if multi == control.next_multi.max(1) {
            return Ok(Some(control.next_multi_offset));
        }
        let offset = offsets.get(u64::from(multi) * 4)?.map(u32::from_le_bytes);
        Ok(offset.filter(|&offset| offset != 0))
    }
}

/// One such array, with the file last used kept in memory.
struct Slru {
    tree: FileTree,
    folder: PathBuf,
    loaded: Option<u64>,
    bytes: Vec<u8>,
}

impl Slru {
    fn new(directory: &DataDirectory, folder: &str) -> Self {
        let (tree, folder) = (directory.tree().clone(), directory.path().join(folder));
        Self { tree, folder, loaded: None, bytes: Vec::new() }
    }

    fn get<const N: usize>(&mut self, position: u64) -> Result<Option<[u8; N]>, Error> {
        let file = position / FILE_LEN;
        if self.loaded != Some(file) {
            let path = self.folder.join(format!("{file:04X}"));
            self.bytes = self.tree.read(&path)?.unwrap_or_default();
            self.loaded = Some(file);
        }
        let rest = self.bytes.get((position % FILE_LEN) as usize..);
        Ok(rest.and_then(<[u8]>::first_chunk).copied())
    }

    /// A multixact member's lock mode and xid.
    fn member(&mut self, index: u32) -> Result<Option<(u8, Xid)>, Error> {
        let (group, nth) = (u64::from(index / 4), u64::from(index % 4));
        let start = group / MEMBER_GROUPS_PER_PAGE * PAGE_SIZE as u64
            + group % MEMBER_GROUPS_PER_PAGE * MEMBER_GROUP_LEN;
        let member = self.get(start + nth)?.zip(self.get(start + 4 + 4 * nth)?);
        Ok(member.map(|([mode], xid)| (mode, Xid(u32::from_le_bytes(xid)))))
    }

    fn lacks(&self, entry: String) -> Error {
        Error::MissingEntry { path: self.folder.clone(), entry }
    }
}
