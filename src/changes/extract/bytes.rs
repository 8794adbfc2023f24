//! The search for a byte that a format must escape, which most values do not have.

/// Whether any byte passes `test`, which should have no branch.
///
/// A window of fixed length compiles to a few vector instructions, where a loop would take what is
/// left over a byte at a time. So the last window overlaps the one before it.
#[inline(always)]
pub(super) fn has_byte(text: &[u8], test: impl Fn(u8) -> bool) -> bool {
    let any = |bytes: &[u8]| bytes.iter().fold(0, |found, &byte| found | u8::from(test(byte))) != 0;
    match text.last_chunk::<16>() {
        Some(last) => any(last) || text.as_chunks::<16>().0.iter().any(|window| any(window)),
        None => any(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_is_found_at_every_place_in_a_text_of_any_length() {
        for len in 0..70 {
            let has_tab = |tab_at| {
                let text: Vec<u8> =
                    (0..len).map(|at| if at == tab_at { 9 } else { b'a' }).collect();
                has_byte(&text, |byte| byte == b'\t')
            };
            assert!((0..len).all(has_tab) && !has_tab(len), "{len} bytes");
        }
    }
}
