//! Tells from a server's counts of input tokens that it cuts prompts. It has no I/O.
//!
//! A low count alone proves nothing: some servers count only what was not cached, some give a fixed number,
//! and repetitive text makes few tokens. A wrong verdict would throw away a reply and shrink the window.

use dshd_sdk::api::sessions::RequestSize;

/// A server that counts less than this for an agent's request is not really counting.
pub const LEAST_COUNT: u64 = 256;

/// Bytes in a token: the range of ordinary text, a figure that only odd text passes, and one that hardly any does.
const ORDINARY_DENSITY: (f64, f64) = (3.0, 5.0);
const ODD_DENSITY: u64 = 6;
const HIGHEST_DENSITY: u64 = 16;

/// A prompt that was cut to the window is counted as this close to it.
const SLACK: u64 = 8;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// The last count that rose above all before it, in step with its request.
    peak: u64,
    /// Whether the last count did not.
    has_stalled: bool,
    /// The size of the last request, and the bytes in a token of the last one that was counted in full.
    last_bytes: u64,
    density: Option<f64>,
    /// What the cuts have shown of a server that names no window.
    window: Option<u64>,
}

impl Counts {
    pub fn window(&self) -> Option<u64> {
        self.window
    }

    /// About how many tokens these bytes are. Before any count it errs on the low side.
    pub fn tokens(&self, bytes: u64) -> u64 {
        let (least, most) = ORDINARY_DENSITY;
        (bytes as f64 / self.density.unwrap_or(most).clamp(least, most)) as u64
    }

    /// For a server that is known to cut prompts to this window.
    pub fn is_cut_to(&self, window: u64, size: RequestSize, count: u64) -> bool {
        let could_pass = size.text_bytes as f64 / ORDINARY_DENSITY.0 > window as f64;
        let is_low = count < self.tokens(size.text_bytes) * 3 / 4;
        count.saturating_add(SLACK) >= window
            || self.tokens(size.text_bytes) > window
            || (could_pass && is_low)
    }

    /// For a server that names no window. Gives the window, if the count shows a cut.
    pub fn infer(&mut self, size: RequestSize, count: u64) -> Option<u64> {
        let RequestSize { header_bytes, text_bytes } = size;
        if count >= text_bytes / ODD_DENSITY {
            return None;
        }
        // A server that drops tokens fills its window, which is nearly always a power of two.
        let filled =
            count.checked_next_power_of_two().filter(|window| *window >= 2048 && window - count <= SLACK);
        // With one that drops old messages, the count stays near its peak while the request grows.
        let stalls = self.has_stalled && text_bytes > self.last_bytes && !self.rises(size, count);
        let is_near_peak = count != self.peak && count >= self.peak / 2;
        // It keeps the header, and more than the new messages, which are all that an uncached part would have.
        let keeps_old =
            count >= header_bytes / ODD_DENSITY && count > text_bytes.saturating_sub(self.last_bytes) / 2;
        let dropped =
            (stalls && is_near_peak && keeps_old).then(|| self.peak.max(count).next_multiple_of(1024));
        self.window = Some(filled.or(dropped)?);
        self.window
    }

    /// Takes the count of a request that was not found to be cut.
    pub fn note(&mut self, size: RequestSize, count: u64) {
        // A request that has shrunk starts afresh.
        self.has_stalled = size.text_bytes >= self.last_bytes && !self.rises(size, count);
        if !self.has_stalled {
            self.peak = count;
        }
        if count >= size.text_bytes / ODD_DENSITY {
            self.density = Some(size.text_bytes as f64 / count as f64);
        }
        self.last_bytes = size.text_bytes;
        self.window.take_if(|window| count > *window);
    }

    fn rises(&self, size: RequestSize, count: u64) -> bool {
        count.saturating_sub(self.peak) > size.text_bytes.saturating_sub(self.last_bytes) / HIGHEST_DENSITY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(text_bytes: u64) -> RequestSize {
        RequestSize { header_bytes: 4000, text_bytes }
    }

    #[test]
    fn a_window_is_inferred_only_from_counts_that_nothing_but_a_cut_explains() {
        // Each step is the bytes of a request and its count.
        for (case, steps, expected) in [
            ("true counts", &[(8000, 2000), (16_000, 4096), (90_000, 22_000)][..], None),
            ("tokens are dropped", &[(40_000, 4095)], Some(4096)),
            (
                "messages are dropped",
                &[(12_000, 3000), (22_000, 5900), (30_000, 4100), (33_000, 4850)],
                Some(6144),
            ),
            ("a fixed number", &[(12_000, 2000), (30_000, 2000), (31_000, 2000)], None),
            ("only uncached tokens", &[(12_000, 3000), (20_000, 2000), (26_000, 1500), (26_400, 300)], None),
            ("repetitive text", &[(12_000, 3000), (90_000, 3900), (91_000, 4150)], None),
            (
                "the count creeps",
                &[(22_000, 5662), (27_000, 5663), (31_000, 5664), (36_000, 5666)],
                Some(6144),
            ),
            (
                "reasoning is dropped",
                &[(30_000, 14_000), (31_000, 7700), (36_000, 9000), (44_000, 11_000)],
                None,
            ),
            ("a compaction", &[(80_000, 20_000), (9000, 2200), (10_000, 2400)], None),
            ("a larger window later", &[(40_000, 4096), (41_000, 10_000)], None),
        ] {
            let mut counts = Counts::default();
            for &(bytes, count) in steps {
                if counts.infer(size(bytes), count).is_none() {
                    counts.note(size(bytes), count);
                }
            }
            assert_eq!(counts.window(), expected, "{case}");
        }
    }

    #[test]
    fn a_prompt_was_cut_to_a_known_window_if_it_fills_it_or_cannot_fit_or_is_counted_far_too_low() {
        for (bytes, count, expected) in [
            (14_000, 3600, false),
            (17_000, 4096, true),
            (30_000, 3900, true),
            (18_000, 2050, true),
            (8000, 300, false),
        ] {
            assert_eq!(Counts::default().is_cut_to(4096, size(bytes), count), expected, "{bytes}, {count}");
        }
    }
}
