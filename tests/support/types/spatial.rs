//! The types of pgvector and PostGIS.

use fastrand::Rng;

use super::random::{finite_real, list, word};
use crate::support::Sample;
use crate::support::workload::{listed, pick};

#[rustfmt::skip]
pub(super) const TYPES: &[Sample] = &[
    listed("vector", "[0] | [-0,1e-45,3.4028235e38,999999,1e6,0.0001,1e-5,33554448]")
        .or(|rng| format!("[{}]", list(1..40, ",", rng, finite_real))),
    listed("vector(3)", "[1,2.5,-3]"),
    listed("halfvec", "[0] | [-0,65504,6e-8,0.00006,0.1]").or(|rng| format!("[{}]", list(1..40, ",", rng, half))),
    listed("sparsevec", "{}/1 | {1:1.5,1000000000:-2}/1000000000").or(sparse),
    listed("sparsevec(5)", "{2:1}/5"),
    listed("geometry", "POINT(0 -0) | POINT EMPTY | SRID=998999;POINT ZM EMPTY | MULTIPOINT(EMPTY,(1 2)) \
        | GEOMETRYCOLLECTION(POINT EMPTY,GEOMETRYCOLLECTION(POLYGON EMPTY),TRIANGLE EMPTY) | POINT(NaN 1) \
        | 01030000000100000000000000").or(|rng| shape(EVERY_SHAPE, &["", "SRID=1;", "SRID=3857;"], rng)),
    listed("geometry(PointZM, 4326)", "POINT(1 2 3 4)"),
    listed("geometry(Geometry, 3857)", "SRID=3857;LINESTRING(1 2,3 4)"),
    listed("geometry(TinZ)", "TIN Z EMPTY"),
    listed("geography", "POINT(180 -90) | POINT EMPTY | MULTIPOLYGON Z EMPTY")
        .or(|rng| shape(SIMPLE_SHAPES, &["", "SRID=4269;"], rng)),
    listed("geography(LineStringM)", "LINESTRING M (1 2 3,4 5 6)"),
];

/// A type, and an expression for a value of it that repeats `$n` times.
pub(super) const LARGE: &[(&str, &str)] = &[
    ("vector", "array_fill(0.5, ARRAY[$n])"),
    ("halfvec", "array_fill(0.5, ARRAY[$n])"),
    ("geometry", "'LINESTRING(' || repeat('1 2,', $n / 2) || '3 4)'"),
    ("geography", "'MULTIPOINT(' || repeat('1 2,', $n / 2) || '3 4)'"),
];

const SIMPLE_SHAPES: &str =
    "POINT LINESTRING POLYGON MULTIPOINT MULTILINESTRING MULTIPOLYGON GEOMETRYCOLLECTION";
const EVERY_SHAPE: &str = "POINT LINESTRING POLYGON MULTIPOINT MULTILINESTRING MULTIPOLYGON \
    GEOMETRYCOLLECTION CIRCULARSTRING COMPOUNDCURVE CURVEPOLYGON MULTICURVE MULTISURFACE \
    POLYHEDRALSURFACE TRIANGLE TIN";

fn half(rng: &mut Rng) -> String {
    format!("{:e}", (rng.f32() - 0.5) * 2f32.powi(rng.i32(-24..16)))
}

fn sparse(rng: &mut Rng) -> String {
    let mut position = 0;
    let elements = list(0..20, ",", rng, |rng| {
        position += rng.u32(1..1000);
        format!("{position}:{}", finite_real(rng))
    });
    format!("{{{elements}}}/{}", position + 1)
}

fn shape(kinds: &'static str, srids: &[&str], rng: &mut Rng) -> String {
    let (srid, dimensions) = (pick(srids, rng), pick(&["", "Z", "M", "ZM"], rng));
    srid.to_owned() + &Shapes { kinds, dimensions }.tagged(word(kinds, rng), rng)
}

#[derive(Clone, Copy)]
struct Shapes {
    kinds: &'static str,
    dimensions: &'static str,
}

impl Shapes {
    fn tagged(self, kind: &str, rng: &mut Rng) -> String {
        let body = if rng.u8(..8) == 0 { "EMPTY".to_owned() } else { self.body(kind, rng) };
        format!("{kind} {} {body}", self.dimensions)
    }

    fn body(self, kind: &str, rng: &mut Rng) -> String {
        let mut several = |item: &dyn Fn(&mut Rng) -> String| list(1..4, ",", rng, item);
        let contents = match kind {
            "POINT" => self.point(rng),
            "LINESTRING" => list(2..6, ",", rng, |rng| self.point(rng)),
            "CIRCULARSTRING" => list(3..4, ",", rng, |rng| self.point(rng)),
            "RING" => {
                let first = self.point(rng);
                format!("{first},{},{first}", list(2..3, ",", rng, |rng| self.point(rng)))
            }
            "POLYGON" | "CURVEPOLYGON" => several(&|rng| self.body("RING", rng)),
            "TRIANGLE" => self.body("RING", rng),
            "TIN" => several(&|rng| self.body("TRIANGLE", rng)),
            "POLYHEDRALSURFACE" => several(&|rng| self.body("POLYGON", rng)),
            "COMPOUNDCURVE" => {
                format!("CIRCULARSTRING {} {}", self.dimensions, self.body("CIRCULARSTRING", rng))
            }
            "MULTICURVE" => {
                several(&|rng| self.tagged(word("CIRCULARSTRING COMPOUNDCURVE", rng), rng))
            }
            "MULTISURFACE" => several(&|rng| self.tagged("CURVEPOLYGON", rng)),
            "GEOMETRYCOLLECTION" => several(&|rng| self.tagged(word(self.kinds, rng), rng)),
            multiple => several(&|rng| self.body(&multiple["MULTI".len()..], rng)),
        };
        format!("({contents})")
    }

    fn point(self, rng: &mut Rng) -> String {
        let count = 2 + self.dimensions.len();
        list(count..count + 1, " ", rng, |rng| (rng.f64() * 80.0 - 40.0).to_string())
    }
}
