//! Keeping writes prepared. Each set of fields gives another text, and a connection never forgets
//! one, which is why Diesel prepares every UPDATE anew. An app uses few, so the first ones may stay.

use std::collections::HashSet;

use diesel::QueryResult;
use diesel::pg::Pg;
use diesel::query_builder::{AstPass, QueryFragment};
use parking_lot::Mutex;

use super::sql::{Fragment, text_of};

const MOST_TEXTS: usize = 256;

/// The lists of values and of changes whose statements connections may keep.
#[derive(Default)]
pub struct Ration(Mutex<HashSet<String>>);

/// A fragment that keeps its statement out of the connection's cache once the [`Ration`] is used up.
pub struct Rationed<'a> {
    fragment: Fragment<'a>,
    cached: bool,
}

impl Ration {
    pub fn admit<'a>(&self, fragment: Fragment<'a>) -> QueryResult<Rationed<'a>> {
        let cached = fragment.is_safe_to_cache_prepared(&Pg)? && {
            let text = text_of(fragment)?;
            let mut texts = self.0.lock();
            texts.contains(&text) || (texts.len() < MOST_TEXTS && texts.insert(text))
        };
        Ok(Rationed { fragment, cached })
    }
}

impl QueryFragment<Pg> for Rationed<'_> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        if !self.cached {
            out.unsafe_to_cache_prepared();
        }
        self.fragment.walk_ast(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::sql::Verbatim;

    #[test]
    fn only_the_first_texts_stay_prepared() {
        let ration = Ration::default();
        let is_cached = |number: usize| {
            let text = Verbatim(number.to_string());
            ration.admit(&text).unwrap().is_safe_to_cache_prepared(&Pg).unwrap()
        };
        assert!((0..MOST_TEXTS).all(is_cached));
        assert!(!is_cached(MOST_TEXTS) && is_cached(0));
    }
}
