//! `pg_waldump`'s record filters, under its flags.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::status::Error;
use crate::inspect::{RecordFilter, TypeSet};
use crate::pg::{BlockNumber, FileNode, Fork, Layout, Oid, Xid};
use crate::rmgr::RecordType;
use crate::wal::RmgrId;

#[derive(Args)]
#[command(next_help_heading = "Records")]
pub(in crate::cli) struct FilterArgs {
    /// Only this resource manager, such as Heap or Transaction. Repeat it, or give a comma list
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = parse_rmgr)]
    rmgr: Vec<RmgrId>,

    /// Only this type of record, such as COMMIT or Heap/INSERT. Repeat it, or give a comma list
    #[arg(long = "type", value_name = "NAME", value_delimiter = ',')]
    types: Vec<String>,

    /// Only records with this xid in their header. A subtransaction has its own
    #[arg(short, long, value_parser = parse_xid)]
    xid: Option<Xid>,

    /// Only records that change this file, given as the numbers TABLESPACE/DATABASE/FILE
    #[arg(short = 'R', long, value_name = "T/D/R", value_parser = parse_file)]
    relation: Option<FileNode>,

    /// Only records that change a block with this number
    #[arg(short = 'B', long, value_name = "N")]
    block: Option<u32>,

    /// Only records that change a block of this fork
    #[arg(short = 'F', long)]
    #[arg(value_parser = PossibleValuesParser::new(Fork::NAMES)
        .try_map(|name| Fork::from_name(&name).ok_or("not a fork")))]
    fork: Option<Fork>,

    /// Only records that hold a page image
    #[arg(short = 'w', long)]
    fullpage: bool,
}

impl FilterArgs {
    pub(in crate::cli) fn filter(&self, layout: &Layout) -> Result<RecordFilter, Error> {
        Ok(RecordFilter {
            types: self.type_set(layout)?,
            xid: self.xid,
            file: self.relation,
            block: self.block.map(BlockNumber),
            fork: self.fork,
            needs_image: self.fullpage,
            ..RecordFilter::default()
        })
    }

    fn type_set(&self, layout: &Layout) -> Result<Option<TypeSet>, Error> {
        if self.rmgr.is_empty() && self.types.is_empty() {
            return Ok(None);
        }
        let is_named = |kind: RecordType, wanted: &String| {
            let (rmgr, wanted) = wanted.split_once('/').unwrap_or(("", wanted));
            let name = kind.name(layout);
            // An insert into a new page is an insert too.
            [&name, name.trim_end_matches("+INIT")].iter().any(|n| n.eq_ignore_ascii_case(wanted))
                && (rmgr.is_empty() || kind.rmgr().name().eq_ignore_ascii_case(rmgr))
        };
        let is_unknown = |name: &&String| !RecordType::all().any(|kind| is_named(kind, name));
        if let Some(name) = self.types.iter().find(is_unknown) {
            return Err(format!(
                "PostgreSQL {} has no record type {name}; `walscan stats --by type` lists those in the WAL",
                layout.major
            )
            .into());
        }
        Ok(Some(TypeSet::of(|kind| {
            (self.rmgr.is_empty() || self.rmgr.contains(&kind.rmgr()))
                && (self.types.is_empty() || self.types.iter().any(|name| is_named(kind, name)))
        })))
    }
}

fn parse_rmgr(name: &str) -> Result<RmgrId, String> {
    RmgrId::from_name(name).ok_or_else(|| {
        let names: Vec<_> = RmgrId::builtin().map(RmgrId::name).collect();
        format!("the resource managers are {}, and custom128 to custom255", names.join(", "))
    })
}

/// Also takes the 64-bit form of `pg_current_xact_id()`, whose epoch the WAL does not record.
pub(in crate::cli) fn parse_xid(text: &str) -> Result<Xid, &'static str> {
    let full_xid: u64 = text.trim().parse().map_err(|_| "an xid is a decimal number")?;
    Ok(Xid(full_xid as u32))
}

fn parse_file(text: &str) -> Result<FileNode, &'static str> {
    let numbers: Result<Vec<_>, _> = text.split('/').map(|part| part.parse().map(Oid)).collect();
    match numbers.as_deref() {
        Ok(&[tablespace, database, number]) => Ok(FileNode { tablespace, database, number }),
        _ => Err("write three numbers, as in 1663/5/16384, or name a table with --table"),
    }
}
