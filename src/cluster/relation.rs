//! The pages of a relation's main fork, which lies in files of 1 GB: `16384`, `16384.1` and so on.

use std::io;
use std::path::{Path, PathBuf};

use super::control::DbState;
use super::directory::{DataDirectory, DatabaseFolder};
use super::error::Error;
use crate::pg::page::Page;
use crate::pg::{BlockNumber, FileNode, Lsn, Malformed, PAGE_SIZE, page_checksum};
use crate::source::FileExtent;

/// How often a page is read before giving up on seeing the same bytes twice.
const MAX_READS: usize = 100;

/// Whether a page is one that the server wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PageIntegrity {
    Whole,
    /// It may be half of one write and half of another. If so, it was changed after
    /// [`DataDirectory::replay_start`], and the WAL has its image unless `full_page_writes` was off.
    MayBeTorn,
}

/// What could have been writing to the files.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FileWriter {
    /// The server was stopped cleanly.
    None,
    /// A backup copied them while they were being written, and they no longer change.
    DuringTheCopy,
    /// A server is running on them, and has no torn pages left to repair.
    Running,
    /// The server crashed, or is recovering, or runs where it cannot be seen.
    Unknown,
}

/// A relation's main fork, which any number of threads can read.
pub(crate) struct RelationFile {
    pieces: Vec<(PathBuf, FileExtent)>,
    blocks_per_file: u32,
    blocks: u32,
    writer: FileWriter,
    has_checksums: bool,
    replay_start: Lsn,
}

impl DataDirectory {
    /// `None` if there is no such file.
    pub(crate) fn open_relation(&self, node: FileNode) -> Result<Option<RelationFile>, Error> {
        self.check_holds_all_of(node.tablespace)?;
        let FileNode { tablespace, database, number } = node;
        let folder = self.folder_path(DatabaseFolder { database, tablespace });
        let blocks_per_file = self.control().blocks_per_file;
        let paths = (0..=u32::MAX / blocks_per_file).map(|piece| match piece {
            0 => folder.join(number.to_string()),
            _ => folder.join(format!("{number}.{piece}")),
        });
        // Only a full piece has a successor; truncation leaves empty ones behind.
        let full_len = u64::from(blocks_per_file) * PAGE_SIZE as u64;
        let pieces = self.tree().open_series(paths, full_len)?;

        let writer = self.writer();
        let len: u64 = pieces.iter().map(|(_, piece)| piece.len().min(full_len)).sum();
        let blocks = match writer {
            FileWriter::None => len.div_ceil(PAGE_SIZE as u64),
            // The last page may be in the middle of being added; the WAL has its contents.
            _ => len / PAGE_SIZE as u64,
        };
        Ok((!pieces.is_empty()).then(|| RelationFile {
            pieces,
            blocks_per_file,
            blocks: blocks.try_into().unwrap_or(u32::MAX),
            writer,
            has_checksums: self.control().has_checksums,
            replay_start: self.replay_start(),
        }))
    }

    /// Gives each page to `visit` in order, and says whether the file exists.
    ///
    /// What `visit` rejects is reported with the file and the block.
    pub(crate) fn read_pages(
        &self,
        node: FileNode,
        mut visit: impl FnMut(BlockNumber, &[u8]) -> Result<(), Malformed>,
    ) -> Result<bool, Error> {
        let Some(file) = self.open_relation(node)? else { return Ok(false) };
        let mut page = [0; PAGE_SIZE];
        for block in (0..file.blocks()).map(BlockNumber) {
            if file.read_block(block, &mut page)?.is_none() {
                break;
            }
            visit(block, &page).map_err(damaged(&file.piece(block).0, block))?;
        }
        Ok(true)
    }

    fn writer(&self) -> FileWriter {
        match (self.is_running(), self.is_base_backup()) {
            _ if self.is_cleanly_stopped() => FileWriter::None,
            (true, _) if self.control().state != DbState::InCrashRecovery => FileWriter::Running,
            (false, true) => FileWriter::DuringTheCopy,
            _ => FileWriter::Unknown,
        }
    }
}

impl RelationFile {
    /// Its length when it was opened.
    pub(crate) fn blocks(&self) -> u32 {
        self.blocks
    }

    /// `None` if the block is past the end, or a server has cut it off since.
    pub(crate) fn read_block(
        &self,
        block: BlockNumber,
        page: &mut [u8; PAGE_SIZE],
    ) -> Result<Option<PageIntegrity>, Error> {
        if block.0 >= self.blocks {
            return Ok(None);
        }
        let (path, piece) = self.piece(block);
        let offset = u64::from(block.0 % self.blocks_per_file) * PAGE_SIZE as u64;
        let is_there = match self.writer {
            FileWriter::None | FileWriter::DuringTheCopy => match piece.fill_at(page, offset) {
                Ok(false) => return Err(damaged(path, block)(Malformed("the file ends in it"))),
                read => read,
            },
            FileWriter::Running | FileWriter::Unknown => read_settled(piece, offset, page),
        };
        if !is_there.map_err(Error::reading(path))? {
            return Ok(None);
        }
        self.check(block, page).map(Some).map_err(damaged(path, block))
    }

    fn piece(&self, block: BlockNumber) -> &(PathBuf, FileExtent) {
        &self.pieces[(block.0 / self.blocks_per_file) as usize]
    }

    fn check(
        &self,
        block: BlockNumber,
        bytes: &[u8; PAGE_SIZE],
    ) -> Result<PageIntegrity, Malformed> {
        let can_be_torn = matches!(self.writer, FileWriter::DuringTheCopy | FileWriter::Unknown);
        let page = match Page::parse(bytes) {
            // A page's first write can be torn too, which leaves zeros where its header belongs.
            Err(_) if can_be_torn && bytes.starts_with(&[0; 512]) => {
                return Ok(PageIntegrity::MayBeTorn);
            }
            parsed => parsed?,
        };
        if !self.has_checksums {
            Ok(if can_be_torn { PageIntegrity::MayBeTorn } else { PageIntegrity::Whole })
        } else if page.is_new() || page_checksum::matches(bytes, block) {
            Ok(PageIntegrity::Whole)
        } else if self.writer != FileWriter::None && page.lsn() >= self.replay_start {
            Ok(PageIntegrity::MayBeTorn)
        } else {
            Err(Malformed("its checksum does not match"))
        }
    }
}

/// A read that overlaps a server's write can see half of it, so the same bytes must come back twice.
fn read_settled(piece: &FileExtent, offset: u64, page: &mut [u8; PAGE_SIZE]) -> io::Result<bool> {
    let mut again = [0; PAGE_SIZE];
    for _ in 0..MAX_READS {
        if !piece.fill_at(page, offset)? || !piece.fill_at(&mut again, offset)? {
            return Ok(false);
        }
        if again == *page {
            return Ok(true);
        }
    }
    Err(io::Error::other("it changes faster than it can be read"))
}

fn damaged(path: &Path, block: BlockNumber) -> impl FnOnce(Malformed) -> Error {
    move |cause| Error::DamagedPage { path: path.to_owned(), block, cause }
}
