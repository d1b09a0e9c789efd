//! Limits on how often something may happen.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::lock;

const MINUTE: Duration = Duration::from_secs(60);

/// Past this many, further addresses count as over their limit.
const ADDRESSES: usize = 4096;

/// Holds a minute's allowance, and fills up evenly.
pub struct Bucket {
    /// The time that one use takes to come back.
    cost: Duration,
    full_at: Option<Instant>,
}

impl Bucket {
    pub fn new(per_minute: u32) -> Self {
        Self { cost: MINUTE / per_minute.max(1), full_at: None }
    }

    /// The error is how long to wait.
    pub fn take(&mut self, now: Instant) -> Result<(), Duration> {
        let full_at = self.full_at.map_or(now, |full_at| full_at.max(now)) + self.cost;
        if full_at > now + MINUTE {
            return Err(full_at - (now + MINUTE));
        }
        self.full_at = Some(full_at);
        Ok(())
    }
}

/// The requests without a valid token, by address.
pub struct Failures {
    per_minute: u32,
    buckets: Mutex<HashMap<IpAddr, Bucket>>,
}

impl Failures {
    pub fn new(per_minute: u32) -> Self {
        Self { per_minute, buckets: Mutex::default() }
    }

    pub fn count(&self, address: IpAddr, now: Instant) -> Result<(), Duration> {
        let mut buckets = lock(&self.buckets);
        if buckets.len() >= ADDRESSES && !buckets.contains_key(&address) {
            buckets.retain(|_, bucket| bucket.full_at > Some(now));
            if buckets.len() >= ADDRESSES {
                return Err(MINUTE);
            }
        }
        buckets.entry(address).or_insert_with(|| Bucket::new(self.per_minute)).take(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_can_be_used_at_once_and_comes_back_evenly_but_never_grows() {
        let (mut bucket, start) = (Bucket::new(2), Instant::now());
        let steps = [(0, 0), (0, 0), (0, 30), (20, 10), (30, 0), (30, 30), (900, 0), (900, 0), (900, 30)];
        for (second, wait) in steps {
            let taken = bucket.take(start + Duration::from_secs(second));
            assert_eq!(taken.err().unwrap_or_default().as_secs(), wait, "at {second}");
        }
    }

    #[test]
    fn the_addresses_that_are_remembered_are_bounded() {
        let (failures, now) = (Failures::new(1), Instant::now());
        let address = |number: usize| IpAddr::from((number as u32).to_be_bytes());
        assert!((0..ADDRESSES).all(|number| failures.count(address(number), now).is_ok()));
        assert!(failures.count(address(ADDRESSES), now).is_err());
        assert!(failures.count(address(ADDRESSES), now + MINUTE).is_ok());
    }
}
