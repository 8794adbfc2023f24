//! Pruning, vacuuming and freezing of a heap page, which each major logs in its own way.

use super::heap::{data_unless_imaged, heap_page};
use super::list::{List, ListEntry};
use crate::pg::{BlockNumber, Fields, FileNode, Malformed, PruneFormat, Xid};
use crate::wal::Record;

/// The size of a freeze plan, and of the entry per tuple that came before plans.
const FREEZE_ENTRY_LEN: usize = 12;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Prune<'a> {
    pub(crate) file: FileNode,
    pub(crate) block: BlockNumber,
    /// The xid that standby snapshots must be past; invalid if the record has none.
    pub(crate) horizon: Xid,
    /// Whether line pointers were redirected, killed or freed. Known even without `items`.
    pub(crate) removes: bool,
    /// Whether rows were frozen. Known even without `items`.
    pub(crate) freezes: bool,
    /// `None` if the page's image, which shows the result, replaced the lists.
    pub(crate) items: Option<PrunedItems<'a>>,
}

/// Line pointer offsets. Those in `dead` and `unused`, and each `from`, no longer hold a row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PrunedItems<'a> {
    pub(crate) redirected: List<'a, Redirect>,
    pub(crate) dead: List<'a, u16>,
    pub(crate) unused: List<'a, u16>,
    pub(crate) frozen: List<'a, u16>,
}

/// The root of a HOT chain, now pointing to the chain's first surviving row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Redirect {
    pub(crate) from: u16,
    pub(crate) to: u16,
}

impl ListEntry for Redirect {
    const LEN: usize = 4;

    #[inline]
    fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        Ok(Self { from: fields.u16()?, to: fields.u16()? })
    }
}

impl<'a> Prune<'a> {
    #[inline]
    pub(super) fn parse(record: &Record<'a>, opcode: u8) -> Result<Self, Malformed> {
        let page = heap_page(record)?;
        let (horizon, shape) =
            PruneLayout::parse(record.main_data(), record.layout().prune_format, opcode)?;
        let (removes, freezes) = shape.effects();
        let items = data_unless_imaged(page).map(|data| shape.items(data)).transpose()?;
        Ok(Self { file: page.file(), block: page.block(), horizon, removes, freezes, items })
    }
}

/// What the main data says about the lists in block 0.
///
/// ```text
///                main data                              block 0
/// Prune          0 horizon   4 redirected   6 dead      redirects, dead, unused
/// Vacuum         0 unused                               unused
/// FreezeTuples   0 horizon   4 tuples                   12 bytes a tuple, its offset at 4
/// FreezePlans    0 horizon   4 plans                    12 bytes a plan, then frozen
/// Combined       0 reason    1 flags   2 [horizon]      [count, padding, plans] [count, redirects]
///                                                       [count, dead] [count, unused] frozen
/// ```
#[derive(Clone, Copy)]
enum PruneLayout {
    Prune { redirected: u16, dead: u16 },
    Vacuum { unused: u16 },
    FreezeTuples { tuples: u16 },
    FreezePlans { plans: u16 },
    Combined { flags: u8 },
}

impl PruneLayout {
    const HAS_HORIZON: u8 = 0x08;
    const HAS_PLANS: u8 = 0x10;
    const HAS_REDIRECTS: u8 = 0x20;
    const HAS_DEAD: u8 = 0x40;
    const HAS_UNUSED: u8 = 0x80;

    #[inline]
    fn parse(main: &[u8], format: PruneFormat, opcode: u8) -> Result<(Xid, Self), Malformed> {
        let mut main = Fields::new(main);
        Ok(match (format, opcode) {
            (PruneFormat::Combined, _) => {
                main.skip(1)?;
                let flags = main.u8()?;
                let has_horizon = flags & Self::HAS_HORIZON != 0;
                (if has_horizon { main.xid()? } else { Xid::INVALID }, Self::Combined { flags })
            }
            (_, 0x10) => (main.xid()?, Self::Prune { redirected: main.u16()?, dead: main.u16()? }),
            (PruneFormat::Clean, _) | (PruneFormat::PruneAndVacuum, 0x30) => {
                (main.xid()?, Self::FreezeTuples { tuples: main.u16()? })
            }
            (_, 0x20) => (Xid::INVALID, Self::Vacuum { unused: main.u16()? }),
            _ => (main.xid()?, Self::FreezePlans { plans: main.u16()? }),
        })
    }

    /// Whether the record removes, and whether it freezes.
    #[inline]
    fn effects(self) -> (bool, bool) {
        match self {
            Self::Prune { .. } | Self::Vacuum { .. } => (true, false),
            Self::FreezeTuples { .. } | Self::FreezePlans { .. } => (false, true),
            Self::Combined { flags } => (
                flags & (Self::HAS_REDIRECTS | Self::HAS_DEAD | Self::HAS_UNUSED) != 0,
                flags & Self::HAS_PLANS != 0,
            ),
        }
    }

    #[inline]
    fn items(self, data: &[u8]) -> Result<PrunedItems<'_>, Malformed> {
        let data = &mut Fields::new(data);
        let (redirected, none) = (List::EMPTY, List::EMPTY);
        let mut items = PrunedItems { redirected, dead: none, unused: none, frozen: none };
        match self {
            Self::Prune { redirected, dead } => {
                items.redirected = List::read(data, redirected.into())?;
                items.dead = List::read(data, dead.into())?;
                items.unused = List::read_rest(data)?;
            }
            Self::Vacuum { unused } => items.unused = List::read(data, unused.into())?,
            Self::FreezeTuples { tuples } => {
                items.frozen = List::read_field(data, tuples.into(), FREEZE_ENTRY_LEN, 4)?;
            }
            Self::FreezePlans { plans } => {
                data.skip(usize::from(plans) * FREEZE_ENTRY_LEN)?;
                items.frozen = List::read_rest(data)?;
            }
            Self::Combined { flags } => {
                if flags & Self::HAS_PLANS != 0 {
                    let plans = usize::from(data.u16()?);
                    data.skip(2 + plans * FREEZE_ENTRY_LEN)?;
                }
                items.redirected = optional_list(data, flags & Self::HAS_REDIRECTS != 0)?;
                items.dead = optional_list(data, flags & Self::HAS_DEAD != 0)?;
                items.unused = optional_list(data, flags & Self::HAS_UNUSED != 0)?;
                items.frozen = List::read_rest(data)?;
            }
        }
        Ok(items)
    }
}

#[inline]
fn optional_list<'a, T: ListEntry>(
    data: &mut Fields<'a>,
    is_present: bool,
) -> Result<List<'a, T>, Malformed> {
    let count = if is_present { data.u16()? } else { 0 };
    List::read(data, count.into())
}
