//! CRC-32C (Castagnoli), which protects WAL records and the cluster's small files.
//!
//! This is not the IEEE CRC of gzip and `crc32fast`, which cannot check WAL.
//!
//! Most records are under 100 bytes, where a library's set-up costs more than the checksum. Those
//! use the CPU's instruction directly; `crc-fast` folds longer ones, and serves every other CPU.

use crc_fast::{CrcAlgorithm, Digest};

pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The checksum of a WAL record: its body first, then the header up to `xl_crc`.
#[inline]
pub(crate) fn record_checksum(body: &[u8], header: &[u8; 20]) -> u32 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if hardware::is_available() {
        // SAFETY: the CPU has just been found to have the instructions that the function uses.
        #[allow(unsafe_code)]
        return unsafe { hardware::record_checksum(body, header) };
    }
    portable_record_checksum(body, header)
}

#[cold]
fn portable_record_checksum(body: &[u8], header: &[u8; 20]) -> u32 {
    let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
    digest.update(body);
    digest.update(header);
    digest.finalize() as u32
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod hardware {
    /// From this length on, `crc-fast` is the faster.
    const LONG_BODY: usize = 384;

    pub(super) fn is_available() -> bool {
        #[cfg(target_arch = "x86_64")]
        return std::arch::is_x86_feature_detected!("sse4.2");
        #[cfg(target_arch = "aarch64")]
        return std::arch::is_aarch64_feature_detected!("crc");
    }

    #[inline]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "sse4.2"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "crc"))]
    fn add_word(state: u32, word: u64) -> u32 {
        #[cfg(target_arch = "x86_64")]
        return std::arch::x86_64::_mm_crc32_u64(state.into(), word) as u32;
        #[cfg(target_arch = "aarch64")]
        return std::arch::aarch64::__crc32cd(state, word);
    }

    #[inline]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "sse4.2"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "crc"))]
    fn add_half_word(state: u32, half: u32) -> u32 {
        #[cfg(target_arch = "x86_64")]
        return std::arch::x86_64::_mm_crc32_u32(state, half);
        #[cfg(target_arch = "aarch64")]
        return std::arch::aarch64::__crc32cw(state, half);
    }

    /// Adds the `len` (under 8) highest bytes of `word`, with no branch on `len` to mispredict.
    /// Zeros in front of the data leave a zero state unchanged, so a whole word can be added.
    #[inline]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "sse4.2"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "crc"))]
    fn add_tail(state: u32, word: u64, len: usize) -> u32 {
        let (state, bits) = (u64::from(state), 8 * len as u32);
        let tail = word & !(u64::MAX >> bits);
        add_word(0, tail ^ state.unbounded_shl(64 - bits)) ^ (state >> bits) as u32
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "sse4.2"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "crc"))]
    pub(super) fn record_checksum(body: &[u8], header: &[u8; 20]) -> u32 {
        let add = |state, word: &[u8; 8]| add_word(state, u64::from_le_bytes(*word));
        let mut state = !0;
        match body.last_chunk() {
            Some(last_word) if body.len() < LONG_BODY => {
                let (words, tail) = body.as_chunks();
                for word in words {
                    state = add(state, word);
                }
                state = add_tail(state, u64::from_le_bytes(*last_word), tail.len());
            }
            _ => state = !super::checksum(body),
        }
        let ([first, second], &[a, b, c, d]) = header.as_chunks() else { unreachable!() };
        !add_half_word(add(add(state, first), second), u32::from_le_bytes([a, b, c, d]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_the_castagnoli_polynomial() {
        assert_eq!(checksum(b"123456789"), 0xE306_9283);
    }

    #[test]
    fn hardware_and_portable_agree_at_every_length() {
        let mut random = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = (0..1100).map(|_| random.u8(..)).collect();
        let header = bytes.last_chunk().unwrap();
        for len in 0..bytes.len() {
            let body = &bytes[..len];
            assert_eq!(record_checksum(body, header), checksum(&[body, header].concat()), "{len}");
            assert_eq!(record_checksum(body, header), portable_record_checksum(body, header));
        }
    }
}
