//! A set of block numbers or transaction ids, which tend to come in runs.

use rustc_hash::FxHashMap;

const WORDS: usize = 4;
const SPAN: u32 = u64::BITS * WORDS as u32;

#[derive(Debug, Default)]
pub(crate) struct BitSet(FxHashMap<u32, [u64; WORDS]>);

impl BitSet {
    #[inline]
    pub(crate) fn insert(&mut self, number: u32) {
        self.0.entry(number / SPAN).or_default()[word(number)] |= bit(number);
    }

    #[inline]
    pub(crate) fn contains(&self, number: u32) -> bool {
        self.0.get(&(number / SPAN)).is_some_and(|words| words[word(number)] & bit(number) != 0)
    }
}

fn word(number: u32) -> usize {
    (number % SPAN / u64::BITS) as usize
}

fn bit(number: u32) -> u64 {
    1 << (number % u64::BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_only_what_was_inserted() {
        let (mut set, numbers) = (BitSet::default(), [0, 63, 64, 255, 256, u32::MAX]);
        numbers.into_iter().for_each(|number| set.insert(number));
        let found = (0..1000).chain(u32::MAX - 1000..=u32::MAX).filter(|&n| set.contains(n));
        assert_eq!(found.collect::<Vec<_>>(), numbers);
    }
}
