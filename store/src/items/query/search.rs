//! Looks a query's words up in the search index.
//!
//! Whatever shapes the result, such as which terms a prefix stands for and how rare a word is, is learned from the items
//! that the caller may read. So hidden items change neither the matches nor their order.

use std::ops::Range;

use allot_model::{Item, PAIRS, Query, QueryWord, SearchMode, Term};
use bson::{Bson, Document, bson, doc};
use itertools::Itertools;
use mongodb::options::FindOptions;

use super::compile::{all, any, compile};
use super::matching::Matching;
use crate::items::partition::{Each, Partition};
use crate::{Result, mongo::indexes};

const MAX_PREFIX_TERMS: usize = 50;
/// What a term counts for if it only begins with the word.
const PREFIX_WEIGHT: f64 = 0.25;
/// Words that more items have are all taken as equally common.
const MAX_COUNTED: usize = 1000;

pub(super) struct Words {
    /// The rarest first.
    pub each: Vec<Word>,
    pub mode: SearchMode,
}

pub(super) struct Word {
    pub terms: Vec<WeightedTerm>,
    /// The entries of all its terms.
    pub ranges: Vec<Range<String>>,
    /// How many items have it. It is counted only beside other words.
    pub items: usize,
}

pub(super) struct WeightedTerm {
    pub term: Term,
    pub weight: f64,
    /// No item's impact is greater, once it is weighted.
    pub at_best: f64,
}

impl Words {
    pub async fn look_up(Matching { items, readable, .. }: &Matching, query: &Query) -> Result<Self> {
        let (partition, readable, mut each) = (items.partition(), compile(readable), Vec::new());
        for word in &query.words {
            let mut word = Word::expand(&partition, word, &readable).await?;
            if query.words.len() > 1 {
                word.items = word.count(&partition, &readable).await?;
            }
            each.push(word);
        }
        each.sort_by_key(|word| word.items);
        Ok(Self { each, mode: query.mode })
    }

    /// MongoDB would read the index by any one of the words, however common. A branch that no item takes and no index
    /// serves leaves it only the bounds that the plan has chosen.
    pub fn filter(&self) -> Document {
        let words = match self.mode {
            SearchMode::All => self.having_all(),
            SearchMode::Any => any(self.narrowest()),
        };
        any(vec![words, doc! {"f": {"$exists": false}}])
    }

    pub fn having_all(&self) -> Document {
        all(self.each.iter().map(|word| any(word.ranges.iter().map(having_entry).collect())))
    }

    /// Ranges of the index, in one of which each matching item lies.
    pub fn narrowest(&self) -> Vec<Document> {
        let needed = if self.mode == SearchMode::All { 1 } else { self.each.len() };
        self.each.iter().take(needed).flat_map(|word| &word.ranges).map(having_entry).collect()
    }

    /// Leaves of an item what ranking needs: its key, its age and its entries for these words.
    pub fn projection(&self) -> Document {
        let within = |range: &Range<String>| bson!({"$and": [{"$gte": ["$$this", {"$literal": &range.start}]}, {"$lt": ["$$this", {"$literal": &range.end}]}]});
        let wanted = self.each.iter().flat_map(|word| &word.ranges).map(within).collect_vec();
        doc! {"_createdDate": 1, PAIRS: {"$filter": {"input": format!("${PAIRS}"), "cond": {"$or": wanted}}}}
    }
}

impl Word {
    async fn expand(partition: &Partition, word: &QueryWord, readable: &Document) -> Result<Self> {
        let whole = |term: &Term| WeightedTerm { term: term.clone(), weight: 1.0, at_best: f64::INFINITY };
        let mut terms = word.terms.iter().map(whole).collect_vec();
        let mut ranges = word.terms.iter().map(Term::entries).collect_vec();
        let all = word.terms[0].entries_as_prefix();
        let mut from = all.start;
        for _ in (0..MAX_PREFIX_TERMS).filter(|_| word.is_prefix) {
            let mut next = None;
            let mut keep = |key: Item| {
                next = Term::of_entry(key.stored().get_str(PAIRS)?);
                Ok(true)
            };
            read_entries(partition, from..all.end.clone(), readable.clone(), 1, None, &mut keep).await?;
            let Some((term, impact)) = next else { break };
            from = term.entries().end;
            ranges[0].end.clone_from(&from);
            if !word.terms.contains(&term) {
                terms.push(WeightedTerm { term, weight: PREFIX_WEIGHT, at_best: PREFIX_WEIGHT * impact });
            }
        }
        terms.sort_by(|a, b| b.at_best.total_cmp(&a.at_best));
        ranges.dedup_by(|stem, word| word.contains(&stem.start));
        Ok(Self { terms, ranges, items: 0 })
    }

    /// Its terms are often in the same items, so this takes the range that has the most.
    async fn count(&self, partition: &Partition, readable: &Document) -> Result<usize> {
        let mut most = 0;
        for range in &self.ranges {
            let mut count = 0;
            let mut add = |_| {
                count += 1;
                Ok(true)
            };
            read_entries(partition, range.clone(), readable.clone(), MAX_COUNTED, None, &mut add).await?;
            most = most.max(count);
        }
        Ok(most)
    }
}

fn having_entry(range: &Range<String>) -> Document {
    doc! {PAIRS: {"$elemMatch": {"$gte": &range.start, "$lt": &range.end}}}
}

/// Reads a range of the index in its order, each item once. With no projection it gives the index's keys, and fetches
/// items only to test a filter.
pub(super) async fn read_entries(
    partition: &Partition,
    range: Range<String>,
    filter: Document,
    limit: usize,
    projection: Option<Document>,
    each: Each<'_>,
) -> Result<()> {
    let at = |entry: String| {
        let mut key = partition.prefix().filter();
        key.extend(doc! {PAIRS: entry, "_createdDate": Bson::MinKey, "_id._id": Bson::MinKey});
        key
    };
    let options = FindOptions::builder().min(at(range.start)).max(at(range.end)).limit(limit as i64);
    let options = options.return_key(projection.is_none()).projection(projection).build();
    partition.find(filter, indexes::BY_PAIR.into(), options, each).await
}
