//! Reads outwards from the rows until every chunk has been seen: their own WAL, the base, later WAL,
//! and then older WAL.

use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;

use super::chunk::ToastChunk;
use super::values::{ChunkStore, ToastedValues, WantedValue, WantedValues};
use crate::heap::base::{BaseFiles, BasePage, Consistency};
use crate::heap::change::{NewTuple, PageChange, for_each_change};
use crate::heap::error::Error;
use crate::heap::file_key::FileKey;
use crate::pg::bit_set::BitSet;
use crate::pg::page::Page;
use crate::pg::tuple::Tuple;
use crate::pg::{BlockNumber, FileNode, Fork, Lsn, Malformed, Oid};
use crate::source::Wal;
use crate::spill::Limits;
use crate::wal::{self, CheckOnly, Record, Reducer, RmgrId, ScanOptions, Step};

/// A batch's chunks take about as much memory as its WAL, and many batches are under way.
const BATCH_LEN: u64 = 512 << 10;

/// One of the files that a TOAST table has had.
#[derive(Debug)]
pub(crate) struct ToastFile {
    pub(crate) node: FileNode,
    pub(crate) table: Oid,
    /// When it became the table's. What is inserted before that is a rewrite's copy of a value.
    pub(crate) since: Lsn,
    /// Where the rows that point into it are.
    pub(crate) used: Range<Lsn>,
}

pub(crate) struct ValueSearch<'a> {
    pub(crate) wal: &'a Wal,
    pub(crate) options: &'a ScanOptions,
    pub(crate) base: Option<&'a BaseFiles<'a>>,
    pub(crate) files: Vec<ToastFile>,
    /// Unbroken WAL that takes in every row's place.
    pub(crate) range: Range<Lsn>,
    pub(crate) limits: &'a Limits,
}

impl ValueSearch<'_> {
    pub(crate) fn run(&self, wanted: WantedValues) -> Result<ToastedValues, Error> {
        let mut values = ToastedValues::new(wanted, self.limits);
        let files = self.files.iter().map(|file| (file.node.into(), file)).collect();
        let mut reader = ChunkReader {
            search: self,
            spotter: Spotter { files, wanted: &values.wanted },
            chunks: &mut values.chunks,
            read: self.range.start..self.range.start,
            imaged: FxHashMap::default(),
        };
        if !reader.chunks.is_complete() {
            reader.forwards(self.range.end, Until::Reached)?;
        }
        if let Some(base) = self.base.filter(|_| !reader.chunks.is_complete()) {
            reader.read_base(base)?;
        }
        reader.forwards(Lsn::MAX, Until::Complete)?;
        reader.backwards(Lsn::MIN, Until::Complete)?;
        Ok(values)
    }
}

/// When reading stops, if no break stops it first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    Reached,
    /// Also when no chunk is missing any more.
    Complete,
}

struct ChunkReader<'a> {
    search: &'a ValueSearch<'a>,
    spotter: Spotter<'a>,
    chunks: &'a mut ChunkStore,
    /// The unbroken WAL that has been read.
    read: Range<Lsn>,
    /// The pages that were logged whole while the base's files were being written.
    imaged: FxHashMap<FileKey, BitSet>,
}

impl ChunkReader<'_> {
    fn is_done(&self, until: Until) -> bool {
        until == Until::Complete && self.chunks.is_complete()
    }

    fn forwards(&mut self, end: Lsn, until: Until) -> Result<(), Error> {
        if self.read.end < end && !self.is_done(until) {
            self.read.end = self.scan(self.read.end..end, until)?;
        }
        Ok(())
    }

    fn backwards(&mut self, start: Lsn, until: Until) -> Result<(), Error> {
        let ValueSearch { wal, options, range, .. } = self.search;
        while self.read.start > start.max(wal::extent(wal).start) && !self.is_done(until) {
            let mut from = wal::step_back(wal, range.start, self.read.start);
            let mut resume = None;
            wal::scan(wal, from..self.read.start, options, &CheckOnly, |step| {
                if let Step::Break(broken) = step {
                    resume = Some(broken.resume.unwrap_or(Lsn::MAX));
                }
                ControlFlow::Continue(())
            })?;
            from = resume.map_or(from, |resume| resume.min(self.read.start));
            self.scan(from..self.read.start, Until::Reached)?;
            self.read.start = from;
            if resume.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Returns how far it got.
    fn scan(&mut self, range: Range<Lsn>, until: Until) -> Result<Lsn, Error> {
        let Self { search, spotter, chunks, imaged, .. } = self;
        let options = ScanOptions { batch_len: BATCH_LEN, ..search.options.clone() };
        let replay_start = search.base.map_or(Lsn::MAX, |base| base.directory.replay_start());
        let (mut reached, mut outcome) = (range.start, Ok(()));
        wal::scan(search.wal, range, &options, spotter, |step| {
            let Step::Batch(sightings) = step else { return ControlFlow::Break(()) };
            for &(_, file, block) in sightings.images.iter().filter(|it| it.0 >= replay_start) {
                imaged.entry(file).or_default().insert(block.0);
            }
            (reached, outcome) = (sightings.end.max(reached), sightings.offer_to(chunks));
            let is_done = outcome.is_err() || (until == Until::Complete && chunks.is_complete());
            if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        outcome.map(|()| reached)
    }

    fn read_base(&mut self, base: &BaseFiles<'_>) -> Result<(), Error> {
        let replay_start = base.directory.replay_start();
        let (end, least_end) = match base.consistency {
            Consistency::At(lsn) => (lsn, lsn),
            Consistency::AtEndOfWal => (Lsn::MAX, replay_start),
            Consistency::NotReached => (Lsn::MAX, Lsn::MAX),
        };
        self.backwards(replay_start, Until::Complete)?;
        self.forwards(end, Until::Complete)?;
        if replay_start < self.read.start {
            return Ok(());
        }
        let has_seen_every_tear = least_end <= self.read.end;
        let (mut reader, mut sightings) = (base.reader(), Sightings::default());
        for file in &self.search.files {
            let imaged = self.imaged.get(&file.node.into());
            for block in 0..base.open(file.node)?.map_or(0, |relation| relation.blocks()) {
                if self.chunks.is_complete() {
                    return Ok(());
                }
                let is_untorn = has_seen_every_tear && !imaged.is_some_and(|it| it.contains(block));
                if let Some(BasePage { page, may_be_torn }) =
                    reader.read(file.node, BlockNumber(block))?
                    && page.lsn() <= self.read.end
                    && (is_untorn || !may_be_torn)
                {
                    self.spotter.page(&mut sightings, file, page, |_| None);
                    sightings.offer_to(self.chunks)?;
                    sightings.clear();
                }
            }
        }
        Ok(())
    }
}

/// Picks the wanted chunks out of records and pages.
struct Spotter<'a> {
    files: FxHashMap<FileKey, &'a ToastFile>,
    wanted: &'a WantedValues,
}

#[derive(Default)]
struct Sightings {
    chunks: Vec<Sighting>,
    bytes: Vec<u8>,
    images: Vec<(Lsn, FileKey, BlockNumber)>,
    /// The end of the last record.
    end: Lsn,
}

struct Sighting {
    value: WantedValue,
    number: u32,
    /// Of [`Sightings::bytes`].
    bytes: Range<usize>,
    inserted_at: Option<Lsn>,
    /// Whether a rewrite after the row inserts it.
    is_copy: bool,
}

impl Sightings {
    fn offer_to(&self, store: &mut ChunkStore) -> Result<(), Error> {
        self.chunks.iter().try_for_each(|seen| {
            let bytes = &self.bytes[seen.bytes.clone()];
            let chunk = ToastChunk { value: seen.value.id, number: seen.number, bytes };
            if seen.is_copy {
                store.offer_copy(seen.value, chunk)
            } else {
                store.offer(seen.value, chunk, seen.inserted_at)
            }
        })
    }

    fn clear(&mut self) {
        self.chunks.clear();
        self.bytes.clear();
    }
}

impl Spotter<'_> {
    fn tuple(&self, seen: &mut Sightings, file: &ToastFile, tuple: Tuple<'_>, at: Option<Lsn>) {
        let Ok(ToastChunk { value: id, number, bytes }) = ToastChunk::parse(tuple) else { return };
        let inserted_at = at.filter(|&at| at >= file.since);
        for value in self.wanted.find((file.node.database, file.table), id) {
            let is_later_insert = value.first_use < file.used.start && at.is_some();
            if is_later_insert || file.used.contains(&value.first_use) {
                let start = seen.bytes.len();
                seen.bytes.extend_from_slice(bytes);
                let (bytes, is_copy) =
                    (start..seen.bytes.len(), is_later_insert && inserted_at.is_none());
                seen.chunks.push(Sighting { value, number, bytes, inserted_at, is_copy });
            }
        }
    }

    fn page(
        &self,
        seen: &mut Sightings,
        file: &ToastFile,
        page: Page<'_>,
        inserted_at: impl Fn(u16) -> Option<Lsn>,
    ) {
        for (offset, tuple) in page.tuples() {
            if let Ok(tuple) = tuple.row() {
                self.tuple(seen, file, tuple, inserted_at(offset));
            }
        }
    }
}

impl Reducer for Spotter<'_> {
    type Batch = Sightings;

    fn begin(&self) -> Sightings {
        Sightings::default()
    }

    #[inline]
    fn visit(&self, seen: &mut Sightings, record: &Record<'_>) -> Result<(), Malformed> {
        seen.end = record.end();
        if !matches!(record.rmgr(), RmgrId::HEAP | RmgrId::HEAP2 | RmgrId::XLOG) {
            return Ok(());
        }
        let mut blocks = record.blocks().filter(|block| block.fork() == Fork::MAIN);
        let Some(&file) = blocks.find_map(|block| self.files.get(&block.file().into())) else {
            return Ok(());
        };
        let (lsn, mut inserted) = (record.lsn(), None);
        for_each_change(record, |change| match change {
            PageChange::Write { new: Some((_, NewTuple::Whole(tuple))), .. } => {
                self.tuple(seen, file, tuple.borrow(), Some(lsn));
            }
            PageChange::Write { new: Some((tid, _)), .. } => inserted = Some(tid.offset),
            PageChange::InitPage { block, .. } => seen.images.push((lsn, file.node.into(), block)),
            PageChange::Image { block, page, .. } => {
                seen.images.push((lsn, file.node.into(), block));
                if let Ok(page) = Page::parse(&page) {
                    self.page(seen, file, page, |offset| (Some(offset) == inserted).then_some(lsn));
                }
            }
            _ => {}
        })
    }

    fn is_full(&self, seen: &Sightings) -> bool {
        seen.bytes.len() > BATCH_LEN as usize
    }
}
