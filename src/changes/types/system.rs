//! Types that the system catalogs and their functions use: snapshots, vectors and statistics.

use crate::pg::{Append, Fields, Malformed};

/// `pg_snapshot` and `txid_snapshot`: a count, `xmin`, `xmax`, and that many 64-bit xids.
pub(super) fn print_snapshot(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let (count, xmin, xmax) = (fields.u32()?, fields.u64()?, fields.u64()?);
    out.display(format_args!("{xmin}:{xmax}:"));
    print_numbers(count, ",", || fields.u64(), out)
}

/// `int2vector` and `oidvector` are arrays with one dimension and no nulls.
pub(super) fn print_vector<'a, T: itoa::Integer>(
    mut fields: Fields<'a>,
    element: fn(&mut Fields<'a>) -> Result<T, Malformed>,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let (dimensions, data_offset, _element_type) = (fields.u32()?, fields.u32()?, fields.oid()?);
    if (dimensions, data_offset) != (1, 0) {
        return Err(Malformed("a vector has nulls, or not exactly one dimension"));
    }
    let (count, _lower_bound) = (fields.u32()?, fields.i32()?);
    print_numbers(count, " ", || element(&mut fields), out)
}

/// `pg_ndistinct`, whose items are an estimate, a count, and that many column numbers.
pub(super) fn print_ndistinct(fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    print_statistics(fields, out, |estimate, fields, out| {
        print_numbers(fields.u32()?, ", ", || fields.i16(), out)?;
        out.display(format_args!("\": {}", estimate as i32));
        Ok(())
    })
}

/// `pg_dependencies`, whose items are a degree, a count, and that many column numbers.
pub(super) fn print_dependencies(fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    print_statistics(fields, out, |degree, fields, out| {
        print_numbers(fields.u16()?.saturating_sub(1).into(), ", ", || fields.i16(), out)?;
        out.display(format_args!(" => {}\": {degree:.6}", fields.i16()?));
        Ok(())
    })
}

/// Extended statistics are a magic number, a version, a count, and items that start with a float.
fn print_statistics(
    mut fields: Fields<'_>,
    out: &mut Vec<u8>,
    print_item: fn(f64, &mut Fields<'_>, &mut Vec<u8>) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    fields.skip(8)?;
    out.push(b'{');
    for index in 0..fields.u32()? {
        out.text(if index == 0 { "\"" } else { ", \"" });
        print_item(f64::from_bits(fields.u64()?), &mut fields, out)?;
    }
    out.push(b'}');
    Ok(())
}

fn print_numbers<T: itoa::Integer>(
    count: u32,
    separator: &str,
    mut next: impl FnMut() -> Result<T, Malformed>,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    for index in 0..count {
        out.text(if index == 0 { "" } else { separator });
        out.integer(next()?);
    }
    Ok(())
}
