//! `walscan extract`: one table as it was at some point.

use clap::{ArgGroup, Args, ValueEnum};

use super::args::{
    CatalogArgs, Destination, ReadTableArgs, SourceArgs, SpillArgs, TimeArg, parse_xid,
};
use super::atomic_file::OutputKind;
use super::console::Console;
use super::status::{Error, Status};
use super::text::{count, count_of};
use crate::catalog::ChosenTable;
use crate::changes::extract::{Extract, OutputShape, Point, TableFormat};
use crate::pg::{Lsn, Xid};

const EXAMPLES: &str = "\
Examples:
  # The rows that transaction 17284 truncated, from last night's backup and the archive
  walscan extract --table public.orders --xid 17284 --pgdata backup/base.tar.gz archive/ > orders.copy

  # Bring a dropped table back
  walscan extract --table public.orders --xid 17284 --create-table --pgdata backup/ archive/ | psql shop

  # The table as it was at noon, for a spreadsheet
  walscan extract --table orders --time '2026-03-02 12:00' --format csv --header /var/lib/postgresql/data";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum TableFormatArg {
    /// COPY's text format
    Copy,
    /// COPY's CSV format
    Csv,
    /// A script for psql, with an INSERT for each row
    Sql,
    /// JSON Lines, with an object for each row
    Json,
}

/// Write a table as it was just before some commit, with no server
///
/// Reads the table's files from the base backup given as --pgdata, and applies the WAL to them. A
/// table that was created within the WAL needs no backup, and one whose files are still there needs
/// only its data directory. What cannot be given exactly is reported, with exit status 3.
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("point").required(true))]
pub(super) struct ExtractCommand {
    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    spill: SpillArgs,

    /// Leave out the commits from this position on: 8/B0814AC0, or a decimal integer
    #[arg(long, value_name = "LSN", group = "point", help_heading = "Point")]
    lsn: Option<Lsn>,

    /// Stop before the first commit at or after this time, such as '2026-03-02 15:23:04+01'
    #[arg(long, value_name = "TIME", group = "point", help_heading = "Point")]
    time: Option<TimeArg>,

    /// Stop before the commit of this transaction
    #[arg(short, long, value_name = "XID", value_parser = parse_xid)]
    #[arg(group = "point", help_heading = "Point")]
    xid: Option<Xid>,

    #[command(flatten)]
    tables: ReadTableArgs,

    #[command(flatten)]
    catalog: CatalogArgs,

    /// The form of the result
    #[arg(long, value_enum, default_value_t = TableFormatArg::Copy, help_heading = "Output")]
    format: TableFormatArg,

    /// Start CSV with a line of column names
    #[arg(long, help_heading = "Output")]
    header: bool,

    /// Write a script for psql that creates the table, with the columns that it had, and fills it
    #[arg(long, help_heading = "Output")]
    create_table: bool,

    /// Write a script for psql that fills this table in place of the original
    #[arg(long, value_name = "NAME", value_parser = parse_new_name, help_heading = "Output")]
    into: Option<String>,

    #[command(flatten)]
    destination: Destination,
}

impl ExtractCommand {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let (choice, shape) = (self.tables.choice()?, self.shape()?);
        let ([table], []) = (&choice.tables[..], &choice.publications[..]) else {
            return Err("extract writes one table; name it with --table".into());
        };
        let mut out = self.destination.open(console, OutputKind::RowData)?;
        let (archive, wal) = self.source.open_near(self.lsn, Some(&self.catalog), console)?;
        let catalogs = self.catalog.open(&archive, console)?;
        let directory = catalogs.directory.as_ref();
        let place = |path: &std::path::Path| path.canonicalize().ok();
        let extract = Extract {
            wal: &wal,
            options: &self.source.scan_options(console),
            catalog: catalogs.base(),
            directory,
            has_its_wal: archive.data_directory().map(place)
                == directory.map(|it| place(it.path())),
            choice: &choice,
            table,
            point: self.point(console),
            shape,
            limits: self.spill.limits()?,
            is_terminal: out.is_terminal(),
        };
        let extracted = extract.write(&mut out)?;
        out.finish()?;

        for (warning, &times) in &extracted.warnings {
            let times =
                if times > 1 { format!(" ({} times)", count(times)) } else { String::new() };
            console.warn(format_args!("{warning}{times}"));
        }
        if extracted.left_out > 0 {
            let rows = count_of(extracted.left_out, "row");
            console
                .warn(format_args!("{rows} left out for that; --format json gives what is known"));
        }
        let (rows, table, at) = (count_of(extracted.rows, "row"), extracted.table, extracted.at);
        let children = if extracted.has_children { " and its inheritance children" } else { "" };
        console.note(format_args!("{rows} of {table}{children}, as of just before {at}"));
        Ok(if extracted.warnings.is_empty() { Status::Yes } else { Status::Unknown })
    }

    fn point(&self, console: &Console) -> Point {
        let time = self.time.as_ref().map(|time| Point::Time(time.resolve(console)));
        let points = [self.lsn.map(Point::Lsn), time, self.xid.map(Point::Xid)];
        points.into_iter().flatten().next().expect("clap requires one")
    }

    fn shape(&self) -> Result<OutputShape, Error> {
        let format = match self.format {
            TableFormatArg::Copy => TableFormat::Copy,
            TableFormatArg::Csv => TableFormat::Csv,
            TableFormatArg::Sql => TableFormat::Sql,
            TableFormatArg::Json => TableFormat::Json,
        };
        let (creates_table, into) = (self.create_table, self.into.clone());
        if self.header && format != TableFormat::Csv {
            Err("--header is for CSV; add --format csv".into())
        } else if (creates_table || into.is_some())
            && matches!(format, TableFormat::Csv | TableFormat::Json)
        {
            Err("--create-table and --into write a script; use --format copy or sql".into())
        } else {
            Ok(OutputShape { format, has_header: self.header, creates_table, into })
        }
    }
}

/// Returns the name as a script writes it.
fn parse_new_name(text: &str) -> Result<String, String> {
    let names = ChosenTable::parse_list(text).map_err(|error| error.to_string())?;
    match &names.iter().map(ToString::to_string).collect::<Vec<_>>()[..] {
        [name] if name.contains('.') && !name.starts_with("ONLY ") => Ok(name.clone()),
        _ => Err("give one table's name, such as public.orders_restored".to_owned()),
    }
}
