//! "Did you mean", by the very function that the macros use: see `suggest.rs` in protobase-derive.

protobase_derive::suggest_source!();

#[cfg(test)]
mod tests {
    use super::remedy;

    #[test]
    fn names_the_closest_or_all() {
        assert_eq!(remedy("order", ["users", "orders"]), "did you mean `orders`?");
        assert_eq!(remedy("zebra", ["users", "orders"]), "there are: orders, users");
    }
}
