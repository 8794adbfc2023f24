//! Records as lines of text or JSON, which the workers format.

use super::value::{self, Appended, DumpValue, PairWriter, Quoted};
use crate::inspect::filter::RecordFilter;
use crate::inspect::names::{NameCache, NamedRelation, Names};
use crate::pg::{Append, Fork, Layout, Lsn, Malformed};
use crate::rmgr::RecordType;
use crate::wal::{BlockRef, Image, ImageCompression, Record, Reducer, Spares};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineStyle {
    Text,
    /// Text that also gives each image's size, hole and compression.
    TextWithImages,
    Json,
}

impl LineStyle {
    /// Lines can be several times as long as their records, so batches are smaller than usual.
    pub(crate) fn batch_len(self) -> u64 {
        if self == Self::Json { 512 << 10 } else { 1 << 20 }
    }
}

/// Formats the records that a filter takes.
pub(crate) struct LineFormatter<'a> {
    filter: &'a RecordFilter,
    names: Option<&'a Names>,
    style: LineStyle,
    /// By record type, its names as they stand in a line.
    labels: Vec<String>,
    spares: Spares<u8>,
}

/// A line for each record taken.
pub(crate) struct DumpedLines {
    pub(crate) text: Vec<u8>,
    pub(crate) count: u64,
    pub(crate) cache: NameCache,
    /// The first of them whose payload could not be decoded.
    pub(crate) malformed: Option<(Lsn, Malformed)>,
}

impl DumpedLines {
    pub(crate) fn truncate(&mut self, count: u64) {
        if count < self.count {
            let ends = memchr::memchr_iter(b'\n', &self.text).take(count as usize);
            self.text.truncate(ends.last().map_or(0, |newline| newline + 1));
            self.count = count;
        }
    }
}

impl<'a> LineFormatter<'a> {
    pub(crate) fn new(
        filter: &'a RecordFilter,
        names: Option<&'a Names>,
        style: LineStyle,
        layout: &Layout,
    ) -> Self {
        let label = |kind: RecordType| match (style, kind.rmgr().name(), kind.name(layout)) {
            (LineStyle::Json, rmgr, name) => format!(r#""{rmgr}","type":"{name}""#),
            (_, rmgr, name) => format!("{rmgr}/{name}"),
        };
        let labels = RecordType::all().map(label).collect();
        Self { filter, names, style, labels, spares: Spares::default() }
    }

    /// Takes back lines that have been written out.
    pub(crate) fn recycle(&self, lines: DumpedLines) {
        self.spares.give_back(lines.text);
    }

    #[inline]
    fn text_line(&self, lines: &mut DumpedLines, record: &Record<'_>) -> Option<Malformed> {
        let DumpedLines { text: out, cache, .. } = lines;
        out.lsn(record.lsn());
        let mut pairs = PairWriter::<false>::open(out);
        pairs.add("prev", record.prev()).add("len", record.total_len()).add("xid", record.xid());
        pairs.optional("top", record.top_xid()).optional("origin", record.origin());
        out.push(b' ');
        out.text(&self.labels[RecordType::of(record).index()]);
        let malformed = describe::<false>(out, record);
        for block in record.blocks() {
            self.text_block(out, block, self.relation(cache, block, record));
        }
        malformed
    }

    #[inline]
    fn relation<'c>(
        &self,
        cache: &'c mut NameCache,
        block: BlockRef<'_>,
        record: &Record<'_>,
    ) -> Option<&'c NamedRelation> {
        self.names?.relation(cache, block.file(), record.lsn())
    }

    #[inline]
    fn text_block(&self, out: &mut Vec<u8>, block: BlockRef<'_>, relation: Option<&NamedRelation>) {
        out.text(" | ");
        block.file().write::<false>(out);
        if let Some(relation) = relation {
            out.push(b' ');
            out.text(&relation.printable);
        }
        let mut pairs = PairWriter::<false>::open(out);
        pairs.add_if(block.fork() != Fork::MAIN, "fork", block.fork()).add("block", block.block());
        if let Some(image) = block.image() {
            pairs.add("image", image.stored_len());
            if self.style == LineStyle::TextWithImages {
                describe_image(&mut pairs, &image);
            }
        }
    }

    #[inline]
    fn json_line(&self, lines: &mut DumpedLines, record: &Record<'_>) -> Option<Malformed> {
        let DumpedLines { text: out, cache, .. } = lines;
        let label = &self.labels[RecordType::of(record).index()];
        let blocks = Appended(|out: &mut Vec<u8>| {
            out.push(b'[');
            for block in record.blocks() {
                json_block(out, block, self.relation(cache, block, record));
                out.push(b',');
            }
            value::close(out, b']');
        });
        let mut malformed = None;
        let mut pairs = PairWriter::<true>::open(out);
        pairs
            .add("lsn", record.lsn())
            .add("end_lsn", record.end())
            .add("prev_lsn", record.prev())
            .add("rmgr", Appended(|out: &mut Vec<u8>| out.text(label)))
            .add("xid", record.xid())
            .add("top_xid", record.top_xid())
            .add("origin", record.origin())
            .add("length", record.total_len())
            .add("image_length", record.image_len())
            .add("blocks", blocks)
            .add("detail", Appended(|out: &mut _| malformed = describe::<true>(out, record)));
        pairs.close();
        malformed
    }
}

impl Reducer for LineFormatter<'_> {
    type Batch = DumpedLines;

    fn begin(&self) -> DumpedLines {
        DumpedLines { text: Vec::new(), count: 0, cache: NameCache::default(), malformed: None }
    }

    #[inline]
    fn visit(&self, lines: &mut DumpedLines, record: &Record<'_>) -> Result<(), Malformed> {
        let is_chosen = |names: &Names| names.takes(&mut lines.cache, record);
        if !self.filter.takes(record) || !self.names.is_none_or(is_chosen) {
            return Ok(());
        }
        if lines.count == 0 {
            lines.text = self.spares.take();
        }
        let malformed = match self.style {
            LineStyle::Text | LineStyle::TextWithImages => self.text_line(lines, record),
            LineStyle::Json => self.json_line(lines, record),
        };
        if let Some(cause) = malformed {
            lines.malformed.get_or_insert((record.lsn(), cause));
        }
        lines.text.push(b'\n');
        lines.count += 1;
        Ok(())
    }
}

/// A record that cannot be decoded still gets its line, which says why.
#[inline]
fn describe<const JSON: bool>(out: &mut Vec<u8>, record: &Record<'_>) -> Option<Malformed> {
    let mut pairs = PairWriter::<JSON>::open(out);
    let malformed = pairs.describe(record).err();
    if let Some(Malformed(cause)) = malformed {
        pairs.add("malformed", Quoted(cause.as_bytes()));
    }
    pairs.close();
    malformed
}

#[inline]
fn json_block(out: &mut Vec<u8>, block: BlockRef<'_>, relation: Option<&NamedRelation>) {
    let image = block.image().map(|image| {
        Appended(move |out: &mut _| {
            let mut pairs = PairWriter::<true>::open(out);
            describe_image(pairs.add("length", image.stored_len()), &image);
            pairs.close();
        })
    });
    let mut pairs = PairWriter::<true>::open(out);
    pairs
        .add("id", block.id())
        .add("file", block.file())
        .add("relation", relation.map(|relation| Quoted(relation.name.as_bytes())))
        .add("relation_oid", relation.map(|relation| relation.oid))
        .add("fork", block.fork())
        .add("block", block.block())
        .add("will_init", block.will_init())
        .add("data_length", block.data().len())
        .add("image", image);
    pairs.close();
}

fn describe_image<const JSON: bool>(pairs: &mut PairWriter<'_, JSON>, image: &Image<'_>) {
    let (hole_offset, hole_len) = image.hole();
    let compression = image.compression().map(|method| match method {
        ImageCompression::Pglz => "pglz",
        ImageCompression::Lz4 => "lz4",
        ImageCompression::Zstd => "zstd",
    });
    pairs
        .add("hole_offset", hole_offset)
        .add("hole_length", hole_len)
        .optional("compression", compression)
        .flag("for_checking_only", !image.is_applied());
}
