//! The 16-bit checksum of a relation page (checksum_impl.h): 32 interleaved FNV-1a variants.

use super::ids::BlockNumber;

const FNV_PRIME: u32 = 16_777_619;

/// The word whose low half is `pd_checksum`.
const CHECKSUM_WORD: usize = 2;

#[rustfmt::skip]
const SEEDS: [u32; 32] = [
    0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
    0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
    0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
    0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756,
];

/// Whether a whole page carries the checksum that its bytes and its position call for.
pub(crate) fn matches(page: &[u8], block: BlockNumber) -> bool {
    let mut lanes = SEEDS;
    let mut stored = 0;
    for (index, &bytes) in page.as_chunks().0.iter().enumerate() {
        let mut word = u32::from_le_bytes(bytes);
        if index == CHECKSUM_WORD {
            stored = word & 0xFFFF;
            word -= stored;
        }
        let lane = &mut lanes[index % SEEDS.len()];
        *lane = mix(*lane ^ word);
    }
    let folded = lanes.into_iter().fold(block.0, |folded, lane| folded ^ mix(mix(lane)));
    stored == folded % 65535 + 1
}

fn mix(value: u32) -> u32 {
    value.wrapping_mul(FNV_PRIME) ^ (value >> 17)
}
