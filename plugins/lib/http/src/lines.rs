//! Streams of JSON lines.

/// Rewrites the chunks of one such stream as server-sent events, one for each line.
pub(crate) fn as_events() -> impl FnMut(&[u8]) -> Vec<u8> {
    let mut starts_line = true;
    move |chunk| {
        let mut events = Vec::with_capacity(chunk.len() + 16);
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            if starts_line {
                events.extend_from_slice(b"data: ");
            }
            events.extend_from_slice(piece);
            starts_line = piece.ends_with(b"\n");
            if starts_line {
                events.push(b'\n');
            }
        }
        events
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_line_is_one_event_wherever_the_chunks_end() {
        let lines = b"{\"a\":1}\n{\"b\":2}\r\n{}";
        for size in 1..=lines.len() {
            let events: Vec<u8> = lines.chunks(size).flat_map(super::as_events()).collect();
            assert_eq!(events, b"data: {\"a\":1}\n\ndata: {\"b\":2}\r\n\ndata: {}", "{size}");
        }
    }
}
