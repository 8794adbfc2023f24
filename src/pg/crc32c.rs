//! CRC-32C (Castagnoli), which protects WAL records and the cluster's small files.
//!
//! This is not the IEEE CRC of gzip and `crc32fast`, which cannot check WAL.
//!
//! Most records are under 100 bytes, where a library's set-up costs more than the checksum. Those
//! use the CPU's instruction directly; `crc-fast` folds longer ones, and serves every other CPU.

use std::arch::asm;

use crc_fast::{CrcAlgorithm, Digest};

pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// By a number of zero bytes, the state that they turn into the usual first one.
const START_BEFORE_ZEROS: [u32; 8] = {
    const POLYNOMIAL: u32 = 0x82F6_3B78;
    let (mut starts, mut state, mut bits) = ([0; 8], u32::MAX, 0);
    while bits <= 7 * 8 {
        if bits % 8 == 0 {
            starts[bits / 8] = state;
        }
        // One step of the CRC, backwards.
        state = if state >> 31 == 1 { (state ^ POLYNOMIAL) << 1 | 1 } else { state << 1 };
        bits += 1;
    }
    starts
};

/// Computes the checksums of WAL records.
#[derive(Clone, Copy)]
pub(crate) struct RecordChecksum(Option<Instruction>);

impl RecordChecksum {
    pub(crate) fn new() -> Self {
        Self(Instruction::detect())
    }

    /// Over the record's body first, then its header up to `xl_crc`.
    #[inline(always)]
    pub(crate) fn of(self, body: &[u8], header: &[u8; 20]) -> u32 {
        /// From this length on, `crc-fast` is the faster.
        const LONG_BODY: usize = 384;
        let Some(crc) = self.0 else { return portable_record_checksum(body, header) };
        let add = |state, word: &[u8; 8]| crc.add_word(state, u64::from_le_bytes(*word));
        let state = match body.first_chunk() {
            Some(first_word) if body.len() < LONG_BODY => {
                // Zeros go in front to make whole words, which leaves no branch to mispredict.
                let zeros = body.len().wrapping_neg() % 8;
                let first = u64::from_le_bytes(*first_word) << (8 * zeros);
                let (words, _) = body[8 - zeros..].as_chunks();
                words.iter().fold(crc.add_word(START_BEFORE_ZEROS[zeros].into(), first), add)
            }
            _ => (!checksum(body)).into(),
        };
        let ([first, second], &[a, b, c, d]) = header.as_chunks() else { unreachable!() };
        !crc.add_half_word(add(add(state, first), second), u32::from_le_bytes([a, b, c, d]))
    }
}

#[cold]
fn portable_record_checksum(body: &[u8], header: &[u8; 20]) -> u32 {
    let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
    digest.update(body);
    digest.update(header);
    digest.finalize() as u32
}

/// Proof that the CPU has the instruction. A state is 32 bits, in a whole register.
///
/// It is written in assembly, since an intrinsic is not inlined into code that is built for any CPU.
#[derive(Clone, Copy)]
struct Instruction(());

#[expect(unsafe_code, reason = "a CPU instruction")]
impl Instruction {
    fn detect() -> Option<Self> {
        cfg_select! {
            target_arch = "x86_64" => std::arch::is_x86_feature_detected!("sse4.2").then_some(Self(())),
            target_arch = "aarch64" => std::arch::is_aarch64_feature_detected!("crc").then_some(Self(())),
            _ => None,
        }
    }

    #[inline(always)]
    fn add_word(self, mut state: u64, word: u64) -> u64 {
        // SAFETY: `self` shows that the CPU has the instruction, which touches only these registers.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("crc32 {}, {}", inout(reg) state, in(reg) word, options(pure, nomem, nostack));
            #[cfg(target_arch = "aarch64")]
            asm!(".arch_extension crc", "crc32cx {0:w}, {0:w}, {1:x}", inout(reg) state, in(reg) word, options(pure, nomem, nostack));
        }
        state
    }

    #[inline(always)]
    fn add_half_word(self, mut state: u64, half: u32) -> u32 {
        // SAFETY: the same.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("crc32 {:e}, {:e}", inout(reg) state, in(reg) half, options(pure, nomem, nostack));
            #[cfg(target_arch = "aarch64")]
            asm!(".arch_extension crc", "crc32cw {0:w}, {0:w}, {1:w}", inout(reg) state, in(reg) half, options(pure, nomem, nostack));
        }
        state as u32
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
            let expected = checksum(&[body, header].concat());
            assert_eq!(RecordChecksum::new().of(body, header), expected, "{len}");
            assert_eq!(portable_record_checksum(body, header), expected, "{len}");
        }
    }
}
