//! PostGIS's `geometry` and `geography`, which print as extended WKB in hexadecimal.
//!
//! ```text
//! value       SRID (3 bytes, high first), flags, [more flags], [bounding box], a shape
//! shape       type, count N, then one of:
//!   points    N points of two to four doubles
//!   polygon   N counts of points, padding to 8, the rings' points
//!   the rest  N shapes
//! ```
//!
//! PostGIS 2 wrote version 1, and PostGIS 3 writes version 2 and reads both. They differ only in
//! the high flags. A collection's members follow it in WKB too, so one pass needs no stack.

use crate::pg::{Append, Fields, Malformed};

const HAS_Z: u8 = 0x01;
const HAS_M: u8 = 0x02;
const HAS_BOX: u8 = 0x04;
const IS_GEODETIC: u8 = 0x08;
/// In version 1 this bit means "read-only", and adds nothing.
const HAS_MORE_FLAGS: u8 = 0x10;
const IS_VERSION_2: u8 = 0x40;
const IS_LATER_VERSION: u8 = 0x80;

const WKB_Z: u32 = 1 << 31;
const WKB_M: u32 = 1 << 30;
const WKB_SRID: u32 = 1 << 29;
/// Each coordinate of an empty point.
const NAN: u64 = 0x7FF8 << 48;

#[derive(Clone, Copy)]
enum Body {
    Point,
    Line,
    Triangle,
    Polygon,
    Members,
}

/// By stored type, from 1: its name in a type modifier, its WKB type, and what follows its count.
const SHAPES: [(&str, u32, Body); 15] = [
    ("Point", 1, Body::Point),
    ("LineString", 2, Body::Line),
    ("Polygon", 3, Body::Polygon),
    ("MultiPoint", 4, Body::Members),
    ("MultiLineString", 5, Body::Members),
    ("MultiPolygon", 6, Body::Members),
    ("GeometryCollection", 7, Body::Members),
    ("CircularString", 8, Body::Line),
    ("CompoundCurve", 9, Body::Members),
    ("CurvePolygon", 10, Body::Members),
    ("MultiCurve", 11, Body::Members),
    ("MultiSurface", 12, Body::Members),
    ("PolyhedralSurface", 15, Body::Members),
    ("Triangle", 17, Body::Triangle),
    ("Tin", 16, Body::Members),
];

fn shape(stored_type: u32) -> Option<(&'static str, u32, Body)> {
    SHAPES.get(stored_type.checked_sub(1)? as usize).copied()
}

pub(crate) fn print(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let [high, middle, low, flags] = fields.u32()?.to_le_bytes();
    if flags & IS_LATER_VERSION != 0 {
        return Err(Malformed("a PostGIS value has an unknown version"));
    }
    let has = |flag: u8| flags & flag != 0;
    let dimensions = 2 + usize::from(has(HAS_Z)) + usize::from(has(HAS_M));
    if has(IS_VERSION_2) && has(HAS_MORE_FLAGS) {
        fields.skip(8)?;
    }
    if has(HAS_BOX) {
        let box_dimensions = if has(IS_GEODETIC) { 3 } else { dimensions };
        fields.skip(2 * box_dimensions * size_of::<f32>())?;
    }
    let type_flags = if has(HAS_Z) { WKB_Z } else { 0 } | if has(HAS_M) { WKB_M } else { 0 };
    let start = out.len();
    let mut writer = EwkbWriter { fields, dimensions, type_flags, out };
    // The SRID is a signed number of 21 bits. Only the outermost shape states it.
    let mut srid = i32::from_be_bytes([0, high, middle, low]) << 11 >> 11;
    let mut shapes_left = 1u64;
    while shapes_left > 0 {
        let members = writer.shape(std::mem::take(&mut srid))?;
        shapes_left = shapes_left - 1 + u64::from(members);
    }
    out[start..].make_ascii_uppercase();
    Ok(())
}

struct EwkbWriter<'a> {
    fields: Fields<'a>,
    dimensions: usize,
    type_flags: u32,
    out: &'a mut Vec<u8>,
}

impl EwkbWriter<'_> {
    /// Writes a shape without its members, and returns how many it has.
    fn shape(&mut self, srid: i32) -> Result<u32, Malformed> {
        let (stored_type, count) = (self.fields.u32()?, self.fields.u32()?);
        let (_, wkb_type, body) =
            shape(stored_type).ok_or(Malformed("a PostGIS value has an unknown kind of shape"))?;
        self.out.text("01"); // Little-endian.
        self.number(wkb_type | self.type_flags | if srid == 0 { 0 } else { WKB_SRID });
        if srid != 0 {
            self.number(srid.cast_unsigned());
        }
        match (body, count) {
            (Body::Point, 0) => (0..self.dimensions).for_each(|_| self.out.hex(&NAN.to_le_bytes())),
            (Body::Point, 1) => self.points(1)?,
            (Body::Point, _) => return Err(Malformed("a PostGIS point has several positions")),
            (_, 0) => self.number(0),
            (Body::Line, _) => self.line(count)?,
            (Body::Triangle, _) => {
                self.number(1);
                self.line(count)?;
            }
            (Body::Polygon, _) => self.rings(count)?,
            (Body::Members, _) => {
                self.number(count);
                return Ok(count);
            }
        }
        Ok(0)
    }

    fn rings(&mut self, count: u32) -> Result<(), Malformed> {
        let (lengths, _) = self.fields.bytes((count as usize).saturating_mul(4))?.as_chunks();
        self.fields.skip(count as usize % 2 * 4)?;
        let mut lengths = lengths.iter().copied().map(u32::from_le_bytes);
        let start = self.out.len();
        self.number(count);
        // A polygon with an empty outer ring is empty, whatever holes it has.
        let is_empty = lengths.clone().next() == Some(0);
        lengths.try_for_each(|len| self.line(len))?;
        if is_empty {
            self.out.truncate(start);
            self.number(0);
        }
        Ok(())
    }

    fn line(&mut self, count: u32) -> Result<(), Malformed> {
        self.number(count);
        self.points(count)
    }

    fn points(&mut self, count: u32) -> Result<(), Malformed> {
        let len = (count as usize).saturating_mul(self.dimensions * size_of::<f64>());
        self.out.hex(self.fields.bytes(len)?);
        Ok(())
    }

    fn number(&mut self, number: u32) {
        self.out.hex(&number.to_le_bytes());
    }
}

/// What follows the type's name, as in `geometry(PointZ,4326)`.
///
/// ```text
/// modifier: SRID (21 bits, signed), type (6), has Z (1), has M (1)
/// ```
pub(crate) fn modifier_text(modifier: i32) -> String {
    if modifier <= 0 {
        return String::new();
    }
    let name = shape(modifier.cast_unsigned() >> 2 & 0x3F).map_or("Geometry", |(name, ..)| name);
    let dimensions = ["", "M", "Z", "ZM"][modifier as usize & 3];
    match modifier << 3 >> 11 {
        0 => format!("({name}{dimensions})"),
        srid => format!("({name}{dimensions},{srid})"),
    }
}
