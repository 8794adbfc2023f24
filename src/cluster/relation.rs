//! Streaming the pages of a relation's main fork.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use super::directory::{DataDirectory, DatabaseFolder};
use super::error::Error;
use super::files;
use crate::pg::page::Page;
use crate::pg::{BlockNumber, FileNode, Malformed, PAGE_SIZE, page_checksum};

const PAGES_PER_READ: u32 = 32;

/// How often a run of pages is read before giving up on seeing the same bytes twice.
const MAX_READS: usize = 100;

impl DataDirectory {
    /// Gives each page to `visit` in order, and says whether the file exists.
    ///
    /// What `visit` rejects is reported with the file and the block.
    pub(crate) fn read_pages(
        &self,
        node: FileNode,
        mut visit: impl FnMut(BlockNumber, &[u8]) -> Result<(), Malformed>,
    ) -> Result<bool, Error> {
        let blocks_per_file = self.control().blocks_per_file;
        for (piece, first_block) in (0..u32::MAX).step_by(blocks_per_file as usize).enumerate() {
            let path = self.piece_path(node, piece);
            let Some(file) = files::open(&path)? else { return Ok(piece > 0) };
            let mut blocks = first_block..first_block.saturating_add(blocks_per_file);
            let mut pages = Vec::new();
            while !blocks.is_empty() {
                let offset = u64::from(blocks.start - first_block) * PAGE_SIZE as u64;
                self.read_run(&file, offset, &mut pages).map_err(Error::reading(&path))?;
                for (page, block) in pages.chunks(PAGE_SIZE).zip(blocks.by_ref().map(BlockNumber)) {
                    let damaged = |cause| Error::DamagedPage { path: path.clone(), block, cause };
                    self.check_page(block, page).map_err(damaged)?;
                    visit(block, page).map_err(damaged)?;
                }
                // Only a full piece has a successor; truncation leaves empty ones behind.
                if pages.is_empty() {
                    return Ok(true);
                }
            }
        }
        Ok(true)
    }

    fn piece_path(&self, node: FileNode, piece: usize) -> PathBuf {
        let FileNode { tablespace, database, number } = node;
        self.folder_path(DatabaseFolder { database, tablespace }).join(match piece {
            0 => number.to_string(),
            _ => format!("{number}.{piece}"),
        })
    }

    /// A read that overlaps a server's write can see half of it, so on a directory that may be
    /// in use the same bytes must come back twice.
    fn read_run(&self, file: &File, offset: u64, pages: &mut Vec<u8>) -> io::Result<()> {
        read_at(file, offset, pages)?;
        if self.is_cleanly_stopped() {
            return Ok(());
        }
        let mut again = Vec::new();
        for _ in 0..MAX_READS {
            read_at(file, offset, &mut again)?;
            if again == *pages {
                // The last page may be in the middle of being added; the WAL has its contents.
                pages.truncate(pages.len() - pages.len() % PAGE_SIZE);
                return Ok(());
            }
            std::mem::swap(pages, &mut again);
        }
        Err(io::Error::other("it changes faster than it can be read"))
    }

    fn check_page(&self, block: BlockNumber, bytes: &[u8]) -> Result<(), Malformed> {
        let page = Page::parse(bytes)?;
        // A backup or a crash may tear a page written since the checkpoint. The WAL has its image.
        let may_be_torn = !self.is_cleanly_stopped() && page.lsn() >= self.replay_start();
        let is_checked = self.control().has_checksums && !page.is_new() && !may_be_torn;
        if is_checked && !page_checksum::matches(bytes, block) {
            return Err(Malformed("its checksum does not match"));
        }
        Ok(())
    }
}

fn read_at(mut file: &File, offset: u64, pages: &mut Vec<u8>) -> io::Result<()> {
    let len = PAGES_PER_READ as usize * PAGE_SIZE;
    pages.clear();
    pages.reserve(len);
    file.seek(SeekFrom::Start(offset))?;
    file.take(len as u64).read_to_end(pages).map(drop)
}
