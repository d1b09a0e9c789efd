//! What the fuzzing tests share.

use fastrand::Rng;

use super::{Value, json};

/// `FUZZ_SEED` tries another seed.
pub fn seeded() -> Rng {
    Rng::with_seed(std::env::var("FUZZ_SEED").map_or(1, |seed| seed.parse().unwrap()))
}

/// Replaces some value inside another.
pub fn corrupt(rng: &mut Rng, value: &mut Value) {
    let inner: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(inner) = rng.choice(inner).filter(|_| rng.u8(..6) > 0) {
        return corrupt(rng, inner);
    }
    let odd = json!([null, "", "x", -1, 0, 7, u32::MAX, u64::MAX, [], [[]], {}]);
    *value = rng.choice(odd.as_array().unwrap()).unwrap().clone();
}
