//! For the built-in plugins that cut output, which need not be valid UTF-8. It is no part of the contracts.

/// The length without a character that the end cuts.
pub fn whole_characters(bytes: &[u8]) -> usize {
    let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    bytes.len() - if is_unfinished { last.len() } else { 0 }
}

/// Without the rest of a character that the start cuts.
pub fn from_a_character(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take(3).take_while(|byte| *byte & 0xC0 == 0x80).count()..]
}

#[test]
fn only_a_character_that_may_yet_end_is_left_out() {
    for (bytes, length) in [(&b""[..], 0), (b"a\xE4\xBD\xA0", 4), (b"a\xE4\xBD", 1), (b"a\xFF", 2)] {
        assert_eq!(whole_characters(bytes), length, "{bytes:?}");
    }
}
