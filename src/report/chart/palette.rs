//! The charts use Okabe and Ito's colour-blind-safe colours, and three of Paul Tol's. An algorithm
//! has the same colour in every chart.

use super::Shape;
use crate::algorithm::Algorithm;
use crate::policy::Contender;

pub use plotters::style::RGBColor as Colour;

pub const INK: Colour = Colour(0x22, 0x26, 0x2b);
pub const MUTED: Colour = Colour(0x5b, 0x63, 0x6d);
pub const EDGE: Colour = Colour(0x9a, 0xa1, 0xaa);
pub const OFFERED: Colour = Colour(0xcd, 0xd1, 0xd6);
pub const GRID: Colour = Colour(0xe8, 0xea, 0xed);
pub const OUTAGE: Colour = Colour(0xfd, 0xf3, 0xc4);

/// The length makes a new algorithm fail to compile until it has a colour of its own.
pub const HUES: [Colour; Algorithm::ALL.len()] = [
    Colour(0xd5, 0x5e, 0x00),
    Colour(0x00, 0x72, 0xb2),
    Colour(0x00, 0x9e, 0x73),
    Colour(0xe6, 0x9f, 0x00),
    Colour(0xcc, 0x79, 0xa7),
    Colour(0x56, 0xb4, 0xe9),
    Colour(0x99, 0x99, 0x33),
    Colour(0x88, 0x22, 0x55),
];
const AS_WRITTEN: Colour = Colour(0x33, 0x22, 0x88);
const SHAPES: [Shape; 5] = [
    Shape::Circle,
    Shape::Square,
    Shape::Up,
    Shape::Diamond,
    Shape::Down,
];

pub fn colour_of(contender: impl Into<Contender>) -> Colour {
    contender
        .into()
        .algorithm()
        .map_or(AS_WRITTEN, |algorithm| HUES[algorithm as usize])
}

pub fn shape_of(contender: impl Into<Contender>) -> Shape {
    contender
        .into()
        .algorithm()
        .map_or(Shape::Circle, |algorithm| {
            SHAPES[algorithm as usize % SHAPES.len()]
        })
}

pub fn in_hex(Colour(red, green, blue): Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// Lightens a colour by mixing it with white. A transparent fill would not look the same in SVG and
/// PNG.
pub fn pale(Colour(red, green, blue): Colour) -> Colour {
    let mix = |channel: u8| 255 - (255 - channel) / 4;
    Colour(mix(red), mix(green), mix(blue))
}
