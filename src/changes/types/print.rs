//! Chooses the output function for a type.

use super::data_type::{DataType, Defined, Kind};
use super::dialect::Dialect;
use super::error::Unprintable;
use super::extension::{cube, hstore, intarray, isn, ltree, pgvector, postgis, seg};
use super::names::{acl, reference};
use super::nesting::{Inner, check_len, nested};
use super::record::Field;
use super::scalar::Scalar;
use super::{array, datetime, float, geometric, interval, jsonb, jsonpath, network, numeric};
use super::{range, record, strings, system, text_search, xml};
use crate::pg::tuple::Storage;
use crate::pg::{Append, Fields};

impl DataType {
    /// Appends a value's text. `contents` has no varlena header. After an error, `out` may hold
    /// the start of the text.
    pub(crate) fn print(
        &self,
        contents: &[u8],
        dialect: &Dialect<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Unprintable> {
        let inner = |data_type| Nested { data_type, dialect };
        match &self.kind {
            Kind::Scalar(scalar) | Kind::Defined(Defined { prints_as: scalar, .. }) => {
                print_scalar(*scalar, contents, dialect, out)
            }
            Kind::Enum(labels) => {
                let label = labels.get(&Fields::new(contents).oid()?);
                out.extend_from_slice(label.ok_or(Unprintable::UnknownLabel)?);
                Ok(())
            }
            Kind::Array(element) => {
                array::print(inner(element), element.delimiter(), contents, out)
            }
            Kind::Range(bound) => range::print_range(inner(bound), contents, out),
            Kind::Multirange(bound) => range::print_multirange(inner(bound), contents, out),
            Kind::Composite(fields) => {
                let fields = fields.iter().map(|field| match field {
                    Field::Live(data_type) => Field::Live(inner(data_type)),
                    Field::Dropped(storage) => Field::Dropped(*storage),
                });
                record::print(fields, contents, out)
            }
            Kind::Unprintable(cause) => Err(*cause),
        }
    }
}

#[derive(Clone, Copy)]
struct Nested<'a> {
    data_type: &'a DataType,
    dialect: &'a Dialect<'a>,
}

impl Inner for Nested<'_> {
    fn storage(self) -> Storage {
        self.data_type.storage
    }

    fn print(self, stored: &[u8], out: &mut Vec<u8>) -> Result<(), Unprintable> {
        let contents = if self.storage().is_varlena() { nested(stored)? } else { stored.into() };
        self.data_type.print(&contents, self.dialect, out)?;
        Ok(check_len(out)?)
    }
}

fn print_scalar(
    scalar: Scalar,
    contents: &[u8],
    dialect: &Dialect<'_>,
    out: &mut Vec<u8>,
) -> Result<(), Unprintable> {
    let Dialect { layout, settings, is_input, .. } = *dialect;
    let (style, digits) = (settings.date_style, settings.extra_float_digits);
    let mut fields = Fields::new(contents);
    match scalar {
        _ if !scalar.has_input_function() && is_input => return Err(Unprintable::NoInputFunction),

        Scalar::Bool => out.push(if fields.bool()? { b't' } else { b'f' }),
        Scalar::Int2 => out.integer(fields.i16()?),
        Scalar::Int4 => out.integer(fields.i32()?),
        Scalar::Int8 => out.integer(fields.i64()?),
        Scalar::Oid | Scalar::Counter32 => out.integer(fields.u32()?),
        Scalar::Xid8 => out.integer(fields.u64()?),
        Scalar::Float4 => float::print(f32::from_bits(fields.u32()?), digits, out),
        Scalar::Float8 => float::print(f64::from_bits(fields.u64()?), digits, out),
        Scalar::Numeric => numeric::print(contents, out)?,
        Scalar::Money => settings.money.print(fields.i64()?, out),

        Scalar::Char => strings::print_char(fields.u8()?, layout, out),
        Scalar::Name => out.extend_from_slice(fields.name()?),
        Scalar::Text | Scalar::PaddedText | Scalar::Json | Scalar::NodeTree => {
            out.extend_from_slice(contents);
        }
        Scalar::Bytea | Scalar::McvList if settings.escapes_bytea => {
            strings::print_escaped_bytes(contents, out);
        }
        Scalar::Bytea | Scalar::McvList => out.bytea(contents),
        Scalar::Uuid => strings::print_uuid(fields, out)?,
        Scalar::Bits => strings::print_bits(fields, out)?,

        Scalar::Date => datetime::print_date(fields.i32()?, style, out),
        Scalar::Time => datetime::print_time(fields.u64()?, out),
        Scalar::TimeTz => datetime::print_time_with_zone(fields.u64()?, fields.i32()?, out),
        Scalar::Timestamp | Scalar::TimestampTz => {
            let zone = (scalar == Scalar::TimestampTz).then_some(&settings.time_zone);
            datetime::print_timestamp(fields.i64()?, zone, style, out)?;
        }
        Scalar::Interval => interval::print(fields, settings.interval_style, layout, out)?,

        Scalar::Jsonb => jsonb::print(contents, out)?,
        Scalar::JsonPath => jsonpath::print(contents, dialect, out)?,
        Scalar::Xml if is_input => out.extend_from_slice(contents),
        Scalar::Xml => xml::print(contents, out)?,
        Scalar::TsVector => text_search::print_tsvector(fields, out)?,
        Scalar::TsQuery => text_search::print_tsquery(fields, out)?,

        Scalar::Inet | Scalar::Cidr => network::print_address(fields, scalar == Scalar::Cidr, out)?,
        Scalar::MacAddress => network::print_mac_address(contents, out),
        Scalar::Geometric(shape) => geometric::print(shape, fields, digits, out)?,

        Scalar::Lsn => out.lsn(fields.lsn()?),
        Scalar::Tid => out.display(fields.tid()?),
        Scalar::Snapshot => system::print_snapshot(fields, out)?,
        Scalar::Int2Vector => system::print_vector(fields, Fields::i16, out)?,
        Scalar::OidVector => system::print_vector(fields, Fields::u32, out)?,
        Scalar::NDistinct => system::print_ndistinct(fields, out)?,
        Scalar::Dependencies => system::print_dependencies(fields, out)?,
        Scalar::AclItem => acl::print(dialect.namer()?, fields, is_input, out)?,
        Scalar::Reference(to) => {
            reference::print(dialect.namer()?, to, fields.oid()?, is_input, out)?
        }

        Scalar::Hstore => hstore::print(fields, out)?,
        Scalar::Ltree => ltree::print_path(contents, out)?,
        Scalar::Lquery => ltree::print_pattern(contents, out)?,
        Scalar::LtxtQuery => ltree::print_query(fields, out)?,
        Scalar::QueryInt => intarray::print_query(fields, out)?,
        Scalar::Cube => cube::print(fields, digits, out)?,
        Scalar::Seg => seg::print(fields, is_input, out)?,
        Scalar::Ean13 => isn::print(fields, false, out)?,
        Scalar::ShortIsn => isn::print(fields, !is_input, out)?,
        Scalar::Vector => pgvector::print_vector(fields, out)?,
        Scalar::HalfVector => pgvector::print_halfvec(fields, out)?,
        Scalar::SparseVector => pgvector::print_sparsevec(fields, out)?,
        Scalar::PostGis => postgis::print(fields, out)?,
    }
    Ok(())
}
