//! What waits to be typed into a terminal. Each write gets here once, and in its writer's order.

use dshd_sdk::{Code, Error, Result, api::user_terminal::WriteUserTerminal};

const WAITING_BYTES: usize = 1 << 20;

/// With this much waiting, the program is not reading the answers to its queries, and gets no more.
const ANSWER_BYTES: usize = 4 << 10;

/// Past this many, the writer that has been silent for longest is forgotten.
const WRITERS: usize = 1000;

#[derive(Default)]
pub struct Input {
    waiting: Vec<u8>,
    /// Each with the count of its writes that were taken. The latest to write is last.
    writers: Vec<(String, u64)>,
}

impl Input {
    /// Takes the write if it is due. Gives the count of its writer's writes that have been taken.
    pub fn offer(&mut self, write: WriteUserTerminal, now: u64) -> Result<u64> {
        let WriteUserTerminal { writer, number, data, expires, .. } = write;
        let known = self.writers.iter().rposition(|(name, _)| *name == writer);
        let taken = known.map_or(0, |at| self.writers[at].1);
        if number != taken || data.0.is_empty() || expires.is_some_and(|time| time < now) {
            return Ok(taken);
        }
        if self.waiting.len() + data.0.len() > WAITING_BYTES {
            let message =
                "at most 1 MiB of input can wait for a terminal's program; put a long text in a file";
            return Err(Error::new(Code::LIMIT, message));
        }
        self.waiting.extend(data.0);
        if let Some(at) = known.or((self.writers.len() == WRITERS).then_some(0)) {
            self.writers.remove(at);
        }
        self.writers.push((writer, taken + 1));
        Ok(taken + 1)
    }

    pub fn answer(&mut self, answers: &str) {
        if self.waiting.len() + answers.len() <= ANSWER_BYTES {
            self.waiting.extend(answers.bytes());
        }
    }

    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.waiting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(writer: &str, number: u64, data: &str, expires: Option<u64>) -> WriteUserTerminal {
        WriteUserTerminal { writer: writer.into(), number, data: data.into(), expires, ..Default::default() }
    }

    #[test]
    fn a_write_is_taken_once_in_order_and_in_time() {
        let mut input = Input::default();
        for (case, write, taken, typed) in [
            ("the first", write("a", 0, "l", None), 1, "l"),
            ("a repeat", write("a", 0, "l", None), 1, ""),
            ("after a lost one", write("a", 2, "\r", None), 1, ""),
            ("another writer", write("b", 0, "x", None), 1, "x"),
            ("only asking", write("a", 1, "", None), 1, ""),
            ("too late", write("a", 1, "s", Some(99)), 1, ""),
            ("in time", write("a", 1, "s", Some(100)), 2, "s"),
        ] {
            assert_eq!((input.offer(write, 100).unwrap(), input.take()), (taken, typed.into()), "{case}");
        }
    }

    #[test]
    fn what_waits_is_bounded() {
        let mut input = Input::default();
        assert_eq!(input.offer(write("a", 0, &"x".repeat(WAITING_BYTES), None), 0).unwrap(), 1);
        assert_eq!(input.offer(write("a", 1, "y", None), 0).unwrap_err().code, Code::LIMIT);
        input.answer("\x1b[0n");
        assert_eq!(input.take().len(), WAITING_BYTES);
        assert_eq!(input.offer(write("a", 1, "y", None), 0).unwrap(), 2);
    }
}
