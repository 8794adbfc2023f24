//! Since when the WAL holds the old row of every change.
//!
//! With `full_page_writes` on, a page's first change after a checkpoint's redo point logs an image
//! of it, and redo keeps that image current. So the old rows are there for each transaction that
//! began after such a point, as long as no WAL since is missing or was written at `minimal`.

use std::ops::ControlFlow;

use super::limit::{Floor, Limit};
use crate::pg::{Lsn, Malformed, Timestamp, WalLevel, Xid};
use crate::rmgr::xact::completion_time;
use crate::rmgr::xlog::Xlog;
use crate::source::Wal;
use crate::wal::{self, Break, Record, Reducer, RmgrId, ScanOptions, Step};
use crate::xact::{self, Backward, Landmark, Running};

/// What one scan from the checkpoint before the horizon shows.
pub(super) struct RecentWal {
    pub(super) old_rows: Floor,
    pub(super) breaks: Vec<Break>,
    pub(super) end: Lsn,
    /// Where the next record would start, which is further on after a segment switch.
    pub(super) next: Lsn,
    pub(super) last_redo: Option<Lsn>,
    /// Of the last commit, abort or checkpoint.
    pub(super) last_time: Option<Timestamp>,
}

impl RecentWal {
    pub(super) fn read(wal: &Wal, horizon: Lsn, options: &ScanOptions) -> Result<Self, wal::Error> {
        let began = xact::lookback(wal, horizon, options)?.start;
        let mut backward = Backward::new(wal, began + 1, None, options);
        let redo = backward.find(|landmark| match landmark {
            Landmark::Checkpoint { redo, .. } => Some(redo),
            _ => None,
        })?;
        let wal_start = wal::extent(wal).start;
        let start = redo.unwrap_or(backward.reached()).clamp(wal_start, horizon.max(wal_start));
        let cause = match backward.blocked() {
            Some(xact::Blocked::Break(broken)) => Limit::of_break(broken),
            _ => Limit::start_of_wal(wal_start),
        };
        let (mut images, mut breaks, mut last_time) =
            (Images::since(start, cause), Vec::new(), None);
        let mut last_redo = None;
        let end = wal::scan(wal, start..Lsn::MAX, options, &EventPicker, |step| {
            match step {
                Step::Batch(batch) => {
                    last_time = last_time.max(batch.last_time);
                    last_redo = last_redo.max(batch.last_redo);
                    batch.events.into_iter().for_each(|event| images.pass(event));
                }
                Step::Break(broken) => {
                    images = Images::since(
                        broken.resume.unwrap_or(broken.start),
                        Limit::of_break(&broken),
                    );
                    breaks.push(broken);
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(Self {
            old_rows: images.floor(),
            breaks,
            end: end.lsn,
            next: end.next,
            last_redo,
            last_time,
        })
    }
}

#[derive(Clone, Copy)]
enum ImageEvent {
    Running(Running),
    Checkpoint { redo: Lsn, next: Xid },
    ImagesOff(Lsn),
    MinimalWalLevel(Lsn),
}

struct Images {
    /// Nothing spoils the images from here on.
    clean_from: Lsn,
    cause: Limit,
    /// The first redo point since then, and an xid from which all were assigned after it.
    checkpoint: Option<(Lsn, Xid)>,
    /// Since then too. The server logs none at `minimal`.
    running: Vec<Running>,
}

impl Images {
    fn since(clean_from: Lsn, cause: Limit) -> Self {
        Self { clean_from, cause, checkpoint: None, running: Vec::new() }
    }

    fn pass(&mut self, event: ImageEvent) {
        match event {
            ImageEvent::Running(running) => self.running.push(running),
            ImageEvent::Checkpoint { redo, next } if redo >= self.clean_from => {
                self.checkpoint.get_or_insert((redo, next));
            }
            ImageEvent::Checkpoint { .. } => {}
            ImageEvent::ImagesOff(lsn) => {
                let message = format!("full_page_writes was off at {lsn}");
                let hint = "turn it on; older changes need a base backup from before them";
                *self = Self::since(lsn, Limit::new("full-page-writes", lsn, message, hint));
            }
            ImageEvent::MinimalWalLevel(lsn) => {
                let message = format!("the server ran at wal_level = minimal from {lsn}");
                *self =
                    Self::since(lsn, Limit::new("wal-level", lsn, message, "set it to replica"));
            }
        }
    }

    /// The first running-xacts record after which only transactions that began after the redo point
    /// can commit.
    fn floor(self) -> Floor {
        let whole = self.checkpoint.and_then(|(redo, next)| {
            self.running.iter().find(|it| it.lsn >= redo && !it.oldest.precedes(next))
        });
        let mut limit = self.cause;
        if whole.is_none() {
            limit.message += ", and there is no usable checkpoint since";
        }
        Floor { target: whole.map(|running| running.lsn), limit }
    }
}

struct EventPicker;

#[derive(Default)]
struct ImageEvents {
    events: Vec<ImageEvent>,
    last_redo: Option<Lsn>,
    last_time: Option<Timestamp>,
}

impl Reducer for EventPicker {
    type Batch = ImageEvents;

    fn begin(&self) -> ImageEvents {
        ImageEvents::default()
    }

    #[inline]
    fn visit(&self, batch: &mut ImageEvents, record: &Record<'_>) -> Result<(), Malformed> {
        let lsn = record.lsn();
        match record.rmgr() {
            RmgrId::XACT => batch.last_time = batch.last_time.max(completion_time(record)),
            RmgrId::STANDBY => {
                let running = Landmark::of(record)?.and_then(|landmark| landmark.running());
                batch.events.extend(running.map(ImageEvent::Running));
            }
            RmgrId::XLOG => batch.events.extend(match Xlog::parse(record)? {
                Xlog::Checkpoint(checkpoint) => {
                    batch.last_time = batch.last_time.max(Some(checkpoint.time));
                    let (redo, next) = (checkpoint.redo, checkpoint.next_xid);
                    batch.last_redo = Some(redo);
                    Some(if checkpoint.full_page_writes {
                        ImageEvent::Checkpoint { redo, next }
                    } else {
                        ImageEvent::ImagesOff(redo)
                    })
                }
                Xlog::FullPageWrites(false) => Some(ImageEvent::ImagesOff(lsn)),
                Xlog::ParameterChange(new) if new.wal_level == WalLevel::Minimal => {
                    Some(ImageEvent::MinimalWalLevel(lsn))
                }
                _ => None,
            }),
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running(lsn: u64, oldest: u32, next: u32) -> ImageEvent {
        ImageEvent::Running(Running { lsn: Lsn(lsn), oldest: Xid(oldest), next: Xid(next) })
    }

    fn floor(events: &[ImageEvent]) -> (Option<u64>, &'static str) {
        let mut images = Images::since(Lsn(10), Limit::start_of_wal(Lsn(10)));
        events.iter().for_each(|&event| images.pass(event));
        let Floor { target, limit } = images.floor();
        (target.map(|lsn| lsn.0), limit.code)
    }

    #[test]
    fn a_transaction_that_began_before_the_redo_point_must_have_ended() {
        let checkpoint = ImageEvent::Checkpoint { redo: Lsn(20), next: Xid(9) };
        let events = [running(15, 7, 7), running(25, 7, 9), checkpoint, running(35, 8, 12)];
        assert_eq!(floor(&events), (None, "wal-start"));
        assert_eq!(floor(&[&events[..], &[running(45, 9, 14)]].concat()), (Some(45), "wal-start"));
    }

    #[test]
    fn a_checkpoint_counts_only_if_images_were_on_from_its_redo_point() {
        let checkpoint = |redo| ImageEvent::Checkpoint { redo: Lsn(redo), next: Xid(7) };
        assert_eq!(floor(&[running(15, 7, 7), checkpoint(5)]), (None, "wal-start"));
        let events = [ImageEvent::ImagesOff(Lsn(22)), running(25, 7, 7), checkpoint(20)];
        assert_eq!(floor(&events), (None, "full-page-writes"));
        let later = [running(45, 9, 9), checkpoint(40)];
        assert_eq!(floor(&[&events[..], &later].concat()), (Some(45), "full-page-writes"));
    }
}
