//! The settings of a session that change how values are printed.

use std::borrow::Cow;

use super::datetime::{DateOrder, DateStyle, print_timestamp};
use super::error::Unprintable;
use super::float::ExtraDigits;
use super::interval::IntervalStyle;
use super::money::MoneyFormat;
use super::search_path::SearchPath;
use super::time_zone::TimeZone;
use crate::pg::{Major, Timestamp, quote};

/// The default is a session with `TimeZone = UTC` and `lc_monetary = C` that has changed nothing else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OutputSettings {
    pub(super) date_style: DateStyle,
    pub(super) time_zone: TimeZone,
    pub(super) interval_style: IntervalStyle,
    pub(super) extra_float_digits: ExtraDigits,
    /// `bytea_output = escape`.
    pub(super) escapes_bytea: bool,
    pub(super) money: MoneyFormat,
    pub(super) search_path: SearchPath,
    pub(super) quote_all_identifiers: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum UnsupportedSetting {
    #[error(
        "walscan cannot print values as {name} = {} does; give the consumer another {name}",
        quote::literal(.value)
    )]
    Value { name: &'static str, value: String },
    #[error(
        "walscan cannot print times as TimeZone = {} does; if that names a zone, install tzdata \
         where walscan runs, or else give the consumer another TimeZone",
        quote::literal(.0)
    )]
    TimeZone(String),
    #[error("the server did not report its {0}")]
    Unreported(&'static str),
}

impl Default for OutputSettings {
    fn default() -> Self {
        Self {
            date_style: DateStyle::Iso,
            time_zone: TimeZone::default(),
            interval_style: IntervalStyle::Postgres,
            extra_float_digits: ExtraDigits::SHORTEST,
            escapes_bytea: false,
            money: MoneyFormat::default(),
            search_path: SearchPath::default(),
            quote_all_identifiers: false,
        }
    }
}

impl OutputSettings {
    /// Asks a session for its settings, and for samples of what its locale and time zone do.
    ///
    /// Each row is a name, and a value in hexadecimal, which keeps it in the database's encoding.
    /// Every name in the statement is qualified, since it runs under the session's `search_path`.
    pub(crate) const QUERY: &str = include_str!("settings.sql");

    /// Those of a script, which names every schema but `pg_catalog`.
    pub(crate) fn for_scripts() -> Self {
        Self { search_path: SearchPath::empty(), ..Self::default() }
    }

    /// Reads the rows of [`Self::QUERY`].
    pub(crate) fn from_rows<'a>(
        rows: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, UnsupportedSetting> {
        let decode = |(name, value)| Some((name, hex::decode(value).ok()?));
        let shown = Shown(rows.into_iter().filter_map(decode).collect());
        let money = (shown.bytes("positive money")?, shown.bytes("negative money")?);
        let user = shown.bytes("current_user")?;
        let unusable: Vec<_> = shown.all("unusable schema").collect();
        Ok(Self {
            date_style: shown.read("DateStyle", date_style)?,
            time_zone: shown.time_zone()?,
            interval_style: shown.read("IntervalStyle", interval_style)?,
            extra_float_digits: shown.read("extra_float_digits", |value| {
                str::from_utf8(value).ok()?.parse().ok().map(ExtraDigits)
            })?,
            escapes_bytea: shown.read("bytea_output", either(b"hex", b"escape"))?,
            money: shown.read("lc_monetary", |_| MoneyFormat::from_samples(money.0, money.1))?,
            search_path: shown
                .read("search_path", |value| SearchPath::parse(value, user, &unusable))?,
            quote_all_identifiers: shown.read("quote_all_identifiers", either(b"off", b"on"))?,
        })
    }

    /// Appends a time as `timestamptz_to_str` does: in the ISO style, whatever `DateStyle` is.
    pub(crate) fn print_time(&self, time: Timestamp, out: &mut Vec<u8>) -> Result<(), Unprintable> {
        print_timestamp(time.0, Some(&self.time_zone), DateStyle::Iso, out)
    }

    /// A name as this session's `quote_ident` writes it.
    pub(crate) fn identifier<'a>(&self, major: Major, name: &'a str) -> Cow<'a, str> {
        match quote::identifier_in(major, name) {
            Cow::Borrowed(bare) if self.quote_all_identifiers => format!("\"{bare}\"").into(),
            quoted => quoted,
        }
    }
}

/// The rows that the server gave.
struct Shown<'a>(Vec<(&'a str, Vec<u8>)>);

impl Shown<'_> {
    fn all(&self, wanted: &'static str) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter(move |(name, _)| *name == wanted).map(|(_, value)| &value[..])
    }

    fn bytes(&self, name: &'static str) -> Result<&[u8], UnsupportedSetting> {
        self.all(name).next().ok_or(UnsupportedSetting::Unreported(name))
    }

    fn read<T>(
        &self,
        name: &'static str,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<T, UnsupportedSetting> {
        let value = self.bytes(name)?;
        parse(value).ok_or_else(|| UnsupportedSetting::Value {
            name,
            value: String::from_utf8_lossy(value).into_owned(),
        })
    }

    fn time_zone(&self) -> Result<TimeZone, UnsupportedSetting> {
        let name = String::from_utf8_lossy(self.bytes("TimeZone")?);
        let zone = TimeZone::parse(&name).filter(|_| name.is_ascii());
        let mut zone = zone.ok_or_else(|| UnsupportedSetting::TimeZone(name.into_owned()))?;
        let change = |row| {
            let (time, offset) = str::from_utf8(row).ok()?.split_once(' ')?;
            Some((time.parse().ok()?, offset.parse().ok()?))
        };
        let changes: Option<Vec<_>> = self.all("zone offset").map(change).collect();
        let mut changes = changes.ok_or(UnsupportedSetting::Unreported("time zone's offsets"))?;
        changes.sort_unstable();
        zone.compare_with_server(&changes);
        Ok(zone)
    }
}

fn date_style(shown: &[u8]) -> Option<DateStyle> {
    let (style, order) = str::from_utf8(shown).ok()?.split_once(", ")?;
    let order = if order == "DMY" { DateOrder::DayFirst } else { DateOrder::MonthFirst };
    match style {
        "ISO" => Some(DateStyle::Iso),
        "SQL" => Some(DateStyle::Sql(order)),
        "Postgres" => Some(DateStyle::Postgres(order)),
        "German" => Some(DateStyle::German),
        _ => None,
    }
}

fn interval_style(shown: &[u8]) -> Option<IntervalStyle> {
    match shown {
        b"postgres" => Some(IntervalStyle::Postgres),
        b"postgres_verbose" => Some(IntervalStyle::PostgresVerbose),
        b"sql_standard" => Some(IntervalStyle::SqlStandard),
        b"iso_8601" => Some(IntervalStyle::Iso8601),
        _ => None,
    }
}

/// Reads a setting that has two values.
fn either(no: &[u8], yes: &[u8]) -> impl FnOnce(&[u8]) -> Option<bool> {
    move |shown| [no, yes].contains(&shown).then(|| shown == yes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULTS: [(&str, &str); 11] = [
        ("DateStyle", "ISO, MDY"),
        ("TimeZone", "UTC"),
        ("IntervalStyle", "postgres"),
        ("extra_float_digits", "1"),
        ("bytea_output", "hex"),
        ("lc_monetary", "C"),
        ("search_path", "public"),
        ("quote_all_identifiers", "off"),
        ("current_user", "postgres"),
        ("positive money", "$12,345,678.00"),
        ("negative money", "-$12,345,678.00"),
    ];

    fn read(rows: &[(&str, &str)]) -> Result<OutputSettings, UnsupportedSetting> {
        let rows: Vec<_> = rows.iter().map(|(name, value)| (*name, hex::encode(value))).collect();
        OutputSettings::from_rows(rows.iter().map(|(name, value)| (*name, value.as_str())))
    }

    #[test]
    fn the_default_is_a_plain_sessions() {
        assert_eq!(read(&DEFAULTS), Ok(OutputSettings::default()));
    }

    #[test]
    fn a_refusal_names_the_setting() {
        for (row, name) in [
            (("DateStyle", "XSD, MDY"), "DateStyle = 'XSD, MDY'"),
            (("TimeZone", "localtime"), "TimeZone = 'localtime'"),
            (("IntervalStyle", "terse"), "IntervalStyle"),
            (("bytea_output", "base64"), "bytea_output"),
            (("positive money", "twelve"), "lc_monetary"),
        ] {
            let message = read(&[&[row], &DEFAULTS[..]].concat()).unwrap_err().to_string();
            assert!(message.contains(name), "{message}");
        }
        assert_eq!(read(&DEFAULTS[1..]), Err(UnsupportedSetting::Unreported("DateStyle")));
    }
}
