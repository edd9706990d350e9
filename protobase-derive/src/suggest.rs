// "Did you mean". The library gets this same text through `suggest_source!`.

/// A remedy for an unknown name: the closest known one, or else all of them.
pub fn remedy<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let mut known: Vec<&str> = known.into_iter().collect();
    known.sort_unstable();
    known.dedup();
    let likeness = |name: &str| {
        strsim::normalized_damerau_levenshtein(&unknown.to_lowercase(), &name.to_lowercase())
    };
    let closest =
        known.iter().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    match closest {
        None => "there are none".into(),
        Some((likeness, name)) if likeness >= 0.6 => format!("did you mean `{name}`?"),
        Some(_) => format!("there are: {}", known.join(", ")),
    }
}
