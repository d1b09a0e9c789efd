//! Lists of all that is allowed, such as hosts. Case does not matter, and an item that starts with `*`
//! stands for everything that ends with the rest of it.

/// Whether the list allows all that `item` stands for.
pub fn covers(list: &[String], item: &str) -> bool {
    let item = item.to_ascii_lowercase();
    list.iter().any(|allowed| match allowed.strip_prefix('*') {
        Some(end) => item.ends_with(&end.to_ascii_lowercase()),
        None => item.eq_ignore_ascii_case(allowed),
    })
}

/// The list that allows only what both do.
pub fn common(one: &[String], other: &[String]) -> Vec<String> {
    let mut both: Vec<String> = one.iter().filter(|item| covers(other, item)).cloned().collect();
    let more = other.iter().filter(|item| covers(one, item) && !covers(&both, item));
    both.extend(more.cloned().collect::<Vec<_>>());
    both
}
