//! Looks a query's words up in the search index.
//!
//! Whatever shapes the result, such as which terms a prefix stands for and how rare a word is, is learned from the items
//! that the caller may read. So hidden items change neither the matches nor their order.

use std::ops::Range;

use allot_model::{Condition, Item, PAIRS, Query, QueryWord, SearchMode, Term};
use bson::{Bson, Document, doc};
use itertools::Itertools;
use mongodb::options::FindOptions;

use super::compile::{all, any, compile};
use super::{index_plan::IndexPlan, matching::Matching};
use crate::items::{partition::Partition, read::Each};
use crate::{Result, mongo::indexes};

const MAX_PREFIX_TERMS: usize = 50;
/// What a term counts for if it is only the word's stem, or only begins with the word.
const STEM_WEIGHT: f64 = 0.5;
const PREFIX_WEIGHT: f64 = 0.25;
/// Words that more items have are all taken as equally common, and a filter that leaves more as wide.
const MAX_COUNTED: usize = 1000;

pub(super) struct Words {
    /// The rarest first.
    pub each: Vec<Word>,
    pub mode: SearchMode,
    pub start: Start,
}

/// Where the candidates come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Words,
    /// Another index gives few enough items, which are each tested for the words.
    Filter,
}

pub(super) struct Word {
    /// The word itself, and then its stem.
    whole: Vec<Term>,
    /// The entries of all its terms.
    pub ranges: Vec<Range<String>>,
    /// The terms to read, each with a bound on its weighted impacts, the greatest first.
    pub terms: Vec<(Term, f64)>,
    /// How many items have it. It is counted only beside other words.
    pub items: usize,
}

impl Words {
    pub async fn look_up(matching: &Matching, query: &Query, is_under_parents: bool) -> Result<Self> {
        let (partition, mode) = (matching.items.partition(), query.mode);
        let mut each = query.words.iter().map(Word::new).collect_vec();
        if is_under_parents || leaves_few(&partition, &matching.condition).await? {
            return Ok(Self { each, mode, start: Start::Filter });
        }
        let is_alone = each.len() == 1;
        for (word, asked) in each.iter_mut().zip(&query.words) {
            // Beside a word that every match needs, a prefix is only tested, and may stand for any number of terms.
            if asked.is_prefix && (is_alone || mode == SearchMode::Any) {
                word.expand(&partition, &compile(&matching.condition)).await?;
            }
            if !is_alone {
                word.items = word.count(&partition, &compile(&matching.readable)).await?;
            }
        }
        each.sort_by_key(|word| word.items);
        Ok(Self { each, mode, start: Start::Words })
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
        let is = |operator: &str, bound: &str| doc! {operator: ["$$this", {"$literal": bound}]};
        let within = |range: &Range<String>| doc! {"$and": [is("$gte", &range.start), is("$lt", &range.end)]};
        let wanted = self.each.iter().flat_map(|word| &word.ranges).map(within).collect_vec();
        doc! {"_createdDate": 1, PAIRS: {"$filter": {"input": format!("${PAIRS}"), "cond": {"$or": wanted}}}}
    }
}

impl Word {
    fn new(QueryWord { terms, is_prefix }: &QueryWord) -> Self {
        let mut ranges = terms.iter().map(Term::entries).collect_vec();
        if *is_prefix {
            ranges[0] = terms[0].entries_as_prefix();
        }
        Self {
            whole: terms.clone(),
            ranges,
            terms: terms.iter().map(|it| (it.clone(), f64::INFINITY)).collect(),
            items: 0,
        }
    }

    /// What an entry's term counts for.
    pub fn weight_of(&self, term: &Term) -> f64 {
        match self.whole.iter().position(|whole| whole == term) {
            Some(0) => 1.0,
            Some(_) => STEM_WEIGHT,
            None if self.ranges[0].contains(&term.entries().start) => PREFIX_WEIGHT,
            None => 0.0,
        }
    }

    /// Narrows a prefix to its first terms among the items that match a filter.
    async fn expand(&mut self, partition: &Partition, filter: &Document) -> Result<()> {
        let mut left = self.ranges[0].clone();
        for _ in 0..MAX_PREFIX_TERMS {
            let mut next = None;
            let mut keep = |key: Item| {
                next = Term::of_entry(key.stored().get_str(PAIRS)?);
                Ok(true)
            };
            read_entries(partition, left.clone(), filter.clone(), 1, None, &mut keep).await?;
            let Some((term, best)) = next else { break };
            left.start = term.entries().end;
            if !self.whole.contains(&term) {
                self.terms.push((term, PREFIX_WEIGHT * best));
            }
        }
        self.ranges[0].end = left.start.max(self.whole[0].entries().end);
        self.terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(())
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

/// Whether an index finds the items that meet a condition, and they are few.
async fn leaves_few(partition: &Partition, condition: &Condition) -> Result<bool> {
    if !IndexPlan::is_narrow(condition.clone()) {
        return Ok(false);
    }
    let plan = IndexPlan::choose(partition, condition.clone(), None);
    Ok(partition.count(plan.filter(), plan.hint(), MAX_COUNTED).await? < MAX_COUNTED)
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
