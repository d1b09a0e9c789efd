//! What an untrusted plugin may call and be sent. Its terms list what is allowed, so whatever is added
//! to the system later is out of its reach.

use dshd_protocol::{
    Method, Result,
    kernel::{EffectAdd, EffectRemove, EventNext, LogWrite, Untrusted},
    manifest::Effect,
};

use super::spec::matches_any;

/// What it may call without a grant.
const UNGRANTED: &[&str] = &[LogWrite::NAME, EventNext::NAME, EffectAdd::NAME, EffectRemove::NAME];

pub fn check_call(terms: &Untrusted, method: &str) -> Result<()> {
    if UNGRANTED.contains(&method) { Ok(()) } else { check(&terms.grants, "call", method) }
}

/// A listener is sent its event's payload, and a contribution its point's input. Either may hold a secret.
pub fn check_effect(terms: &Untrusted, effect: &Effect) -> Result<()> {
    match (effect, &terms.events, &terms.points) {
        (Effect::Listen(listener), Some(events), _) => check(events, "listen to", &listener.event),
        (Effect::Contribute { point, .. }, _, Some(points)) => check(points, "contribute to", point),
        _ => Ok(()),
    }
}

fn check(allowed: &[String], verb: &str, name: &str) -> Result<()> {
    if !matches_any(allowed, name) {
        bail!(FORBIDDEN, "an untrusted plugin may not {verb} `{name}`; it has: {}", allowed.join(", "));
    }
    Ok(())
}
