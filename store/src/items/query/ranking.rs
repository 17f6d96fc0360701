//! Finds the best matches of a search, and orders them by BM25.

use allot_model::{Column, Item, PAIRS, SearchMode, Term};
use bson::{DateTime, Document, RawDocument, doc};
use foldhash::HashMap;
use itertools::Itertools;
use mongodb::options::FindOptions;

use super::compile::{all, compile};
use super::matching::Matching;
use super::search::{Start, Word, Words, read_entries};
use crate::{Result, mongo::indexes};

pub(super) const MAX_RANKED: usize = 1000;
/// BM25's k1.
const SATURATION: f64 = 1.2;
/// A larger collection counts as this large, which hardly changes how words weigh against each other.
const MAX_COUNTED_ITEMS: usize = 5000;

/// By id: when the item was created, and its weighted impact for each word.
#[derive(Clone, Default)]
struct Candidates(HashMap<String, (DateTime, Vec<f64>)>);

impl Candidates {
    /// `found` is either a key of the index, or an item under [`Words::projection`].
    fn add(&mut self, found: &RawDocument, words: &Words) -> Result<()> {
        let id = found.get_str("_id._id").or_else(|_| found.get_document("_id")?.get_str("_id"))?;
        let unseen = (found.get_datetime("_createdDate")?, vec![0.0; words.each.len()]);
        let (_, impacts) = self.0.entry(id.to_owned()).or_insert(unseen);
        let listed =
            found.get_array(PAIRS).into_iter().flatten().flatten().filter_map(|entry| entry.as_str());
        for (term, impact) in listed.chain(found.get_str(PAIRS)).filter_map(Term::of_entry) {
            for (word, best) in words.each.iter().zip(&mut *impacts) {
                *best = best.max(word.weight_of(&term) * impact);
            }
        }
        Ok(())
    }

    /// As [`Self::ranked`], where these are all the matches, and so can tell how rare each word is.
    fn ranked_among_themselves(self, words: &Words) -> Vec<String> {
        let having = |word: usize| self.0.values().filter(|(_, impacts)| impacts[word] > 0.0).count();
        let rarities = (0..words.each.len()).map(|word| rarity(having(word), self.0.len())).collect_vec();
        self.ranked(&rarities)
    }

    /// The ids, best first. Ties are in the order of the index.
    fn ranked(self, rarities: &[f64]) -> Vec<String> {
        // The median stands for one mention in an item of the usual length.
        let impacts = self.0.values().flat_map(|(_, impacts)| impacts).filter(|impact| **impact > 0.0);
        let impacts = impacts.copied().sorted_by(f64::total_cmp).collect_vec();
        let usual = impacts.get(impacts.len() / 2).map_or(1.0, |median| SATURATION * median);
        let scored = self.0.into_iter().map(|(id, (created, impacts))| {
            let score: f64 =
                impacts.iter().zip(rarities).map(|(it, rarity)| rarity * it / (it + usual)).sum();
            (score, (created, id))
        });
        let best_first = scored.sorted_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        best_first.take(MAX_RANKED).map(|(_, (_, id))| id).collect()
    }
}

impl Matching {
    /// Ids in the order of their rank. The first `needed` are right, or all if there are fewer.
    pub(super) async fn ranked(&self, words: &Words, needed: usize) -> Result<Vec<String>> {
        let partition = self.items.partition();
        if words.start == Start::Filter {
            let (plan, mut found) = (self.plan(&partition, None), Candidates::default());
            let options = FindOptions::builder().projection(words.projection()).build();
            partition
                .find(plan.filter(), plan.hint(), options, &mut |item| self.keep(&mut found, &item, words))
                .await?;
            return Ok(found.ranked_among_themselves(words));
        }
        if words.each.len() == 1 {
            return Ok(self.best_for_one(words, needed).await?.ranked(&[1.0]));
        }
        let readable = all([partition.prefix().range(), compile(&self.readable)]);
        let items = partition.count(readable, indexes::BY_KEY.into(), MAX_COUNTED_ITEMS).await?;
        let rarities = words.each.iter().map(|word| rarity(word.items, items)).collect_vec();
        Ok(self.best_for_several(words).await?.ranked(&rarities))
    }

    /// For each parent, the newest matches among its items, in the order of their rank.
    pub(super) async fn ranked_under(
        &self,
        words: &Words,
        reference: &Column,
        parents: &[&str],
    ) -> Result<Vec<Vec<String>>> {
        let stages = vec![
            doc! {"$match": self.plan_by_pair().filter()},
            doc! {"$sort": {"_createdDate": -1, "_id._id": -1}},
            doc! {"$limit": MAX_RANKED as i64},
            doc! {"$project": words.projection()},
        ];
        let mut candidates = vec![Candidates::default(); parents.len()];
        let mut keep = |parent: usize, child: &RawDocument| candidates[parent].add(child, words);
        self.under(reference, parents, stages, MAX_RANKED, &mut keep).await?;
        Ok(candidates.into_iter().map(|found| found.ranked_among_themselves(words)).collect())
    }

    /// The index has each term's best items first, so this reads only as many as are needed, of the terms that can matter.
    async fn best_for_one(&self, words: &Words, needed: usize) -> Result<Candidates> {
        let (partition, filter, mut found) =
            (self.items.partition(), compile(&self.condition), Candidates::default());
        for (term, at_best) in &words.each[0].terms {
            if found.0.values().filter(|(_, impacts)| impacts[0] > *at_best).count() >= needed {
                break;
            }
            let mut keep = |key: Item| self.keep(&mut found, &key, words);
            read_entries(&partition, term.entries(), filter.clone(), needed, None, &mut keep).await?;
        }
        Ok(found)
    }

    /// Of the items with all the words, those that are best for the rarest. If any word will do, also each word's best.
    async fn best_for_several(&self, words: &Words) -> Result<Candidates> {
        let (partition, filter, mut found) =
            (self.items.partition(), compile(&self.condition), Candidates::default());
        let mut sources: Vec<(&Word, Document)> =
            vec![(&words.each[0], all([filter.clone(), words.having_all()]))];
        if words.mode == SearchMode::Any {
            sources.extend(words.each.iter().map(|word| (word, filter.clone())));
        }
        for (word, filter) in sources {
            for range in &word.ranges {
                let (mut keep, projection) =
                    (|item: Item| self.keep(&mut found, &item, words), Some(words.projection()));
                read_entries(&partition, range.clone(), filter.clone(), MAX_RANKED, projection, &mut keep)
                    .await?;
            }
        }
        Ok(found)
    }

    fn keep(&self, candidates: &mut Candidates, found: &Item, words: &Words) -> Result<bool> {
        self.items.handle.account().hold(found.size() + size_of::<f64>() * words.each.len())?;
        candidates.add(found.stored(), words).and(Ok(true))
    }
}

/// BM25's inverse document frequency.
fn rarity(having: usize, items: usize) -> f64 {
    (1.0 + (items.saturating_sub(having) as f64 + 0.5) / (having as f64 + 0.5)).ln()
}
