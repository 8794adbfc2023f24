//! What a record does to heap pages.

use crate::pg::page::Page;
use crate::pg::tuple::OwnedTuple;
use crate::pg::{BlockNumber, FileNode, Fork, Malformed, Tid};
use crate::rmgr::heap::{Delta, Heap, NewRow};
use crate::rmgr::heap2::Heap2;
use crate::wal::{Record, RmgrId};

/// What a record holds of the tuple that it writes.
#[derive(Debug)]
pub(crate) enum NewTuple {
    Whole(OwnedTuple),
    /// It starts and ends as the old tuple does.
    Delta {
        prefix_len: u16,
        suffix_len: u16,
        middle: OwnedTuple,
    },
    /// Nothing: a [`PageChange::Image`] follows.
    InImage,
}

impl NewTuple {
    #[inline]
    pub(super) fn borrow(&self) -> NewRow<'_> {
        match *self {
            Self::Whole(ref tuple) => NewRow::Whole(tuple.borrow()),
            Self::Delta { prefix_len, suffix_len, ref middle } => {
                NewRow::Delta(Delta { prefix_len, suffix_len, middle: middle.borrow() })
            }
            Self::InImage => NewRow::InImage,
        }
    }
}

#[derive(Debug)]
pub(crate) enum PageChange {
    /// An insert, an update or a delete.
    Write {
        file: FileNode,
        old: Option<Tid>,
        new: Option<(Tid, NewTuple)>,
    },
    Inplace {
        file: FileNode,
        tid: Tid,
        data: Box<[u8]>,
    },
    InitPage {
        file: FileNode,
        block: BlockNumber,
    },
    /// The offsets of the tuples that were pruned, and of those that were frozen.
    Prune {
        file: FileNode,
        block: BlockNumber,
        removed: Box<[u16]>,
        frozen: Box<[u16]>,
    },
    /// The page after the record. Its items have been checked.
    Image {
        file: FileNode,
        block: BlockNumber,
        page: Vec<u8>,
    },
}

impl PageChange {
    pub(crate) fn file(&self) -> FileNode {
        let (Self::Write { file, .. }
        | Self::Inplace { file, .. }
        | Self::InitPage { file, .. }
        | Self::Prune { file, .. }
        | Self::Image { file, .. }) = self;
        *file
    }
}

/// Gives the changes of a record whose blocks are a heap's, in the order in which to apply them.
pub(crate) fn for_each_change(
    record: &Record<'_>,
    mut push: impl FnMut(PageChange),
) -> Result<(), Malformed> {
    let blocks = || record.blocks().filter(|block| block.fork() == Fork::MAIN);
    for block in blocks().filter(|block| block.will_init()) {
        push(PageChange::InitPage { file: block.file(), block: block.block() });
    }
    match record.rmgr() {
        RmgrId::HEAP => heap_change(Heap::parse(record)?).into_iter().for_each(&mut push),
        RmgrId::HEAP2 => heap2_changes(Heap2::parse(record)?, &mut push)?,
        _ => {}
    }
    for block in blocks() {
        if let Some(image) = block.image() {
            let mut page = Vec::new();
            image.restore(&mut page)?;
            Page::parse(&page)?.items().try_for_each(|item| item.map(drop))?;
            push(PageChange::Image { file: block.file(), block: block.block(), page });
        }
    }
    Ok(())
}

fn heap_change(heap: Heap<'_>) -> Option<PageChange> {
    let whole = |tuple| NewTuple::Whole(OwnedTuple::new(tuple));
    Some(match heap {
        Heap::Insert(insert) => {
            let tuple = insert.tuple.map_or(NewTuple::InImage, whole);
            PageChange::Write { file: insert.file, old: None, new: Some((insert.tid, tuple)) }
        }
        Heap::Update(update) => {
            let tuple = match update.new_row {
                NewRow::Whole(tuple) => whole(tuple),
                NewRow::InImage => NewTuple::InImage,
                NewRow::Delta(delta) => NewTuple::Delta {
                    prefix_len: delta.prefix_len,
                    suffix_len: delta.suffix_len,
                    middle: OwnedTuple::new(delta.middle),
                },
            };
            let (old, new) = (Some(update.old_tid), Some((update.new_tid, tuple)));
            PageChange::Write { file: update.file, old, new }
        }
        Heap::Delete(delete) => {
            PageChange::Write { file: delete.file, old: Some(delete.tid), new: None }
        }
        Heap::Inplace(inplace) => {
            PageChange::Inplace { file: inplace.file, tid: inplace.tid, data: inplace.data?.into() }
        }
        Heap::Truncate(_) | Heap::Confirm(_) | Heap::Lock(_) => return None,
    })
}

fn heap2_changes(heap2: Heap2<'_>, push: &mut impl FnMut(PageChange)) -> Result<(), Malformed> {
    match heap2 {
        Heap2::MultiInsert(insert) => {
            let mut write = |tid, tuple| {
                push(PageChange::Write { file: insert.file, old: None, new: Some((tid, tuple)) });
            };
            match insert.rows() {
                Some(rows) => {
                    for row in rows {
                        let (tid, tuple) = row?;
                        write(tid, NewTuple::Whole(OwnedTuple::new(tuple)));
                    }
                }
                None => insert.tids().for_each(|tid| write(tid, NewTuple::InImage)),
            }
        }
        Heap2::Prune(prune) => {
            if let Some(items) = prune.items {
                let roots = items.redirected.iter().map(|redirect| redirect.from);
                push(PageChange::Prune {
                    file: prune.file,
                    block: prune.block,
                    removed: roots.chain(items.dead.iter()).chain(items.unused.iter()).collect(),
                    frozen: items.frozen.iter().collect(),
                });
            }
        }
        _ => {}
    }
    Ok(())
}
