//! Which part of an ordered list a caller asks for, and the page that answers it.

use std::ops::Range;

use allot_model::{Item, Limits, Order, Position, natural, page_size, refuse};
use bson::Document;

use super::{index_plan::IndexPlan, ranking::MAX_RANKED};
use crate::Result;

pub(crate) const DEFAULT_PAGE_ITEMS: usize = 50;

/// The paging arguments, as given.
#[derive(Default)]
pub struct Paging<'a> {
    pub first: Option<i64>,
    pub after: Option<&'a str>,
    pub last: Option<i64>,
    pub before: Option<&'a str>,
    pub offset: Option<i64>,
}

/// Checked paging arguments.
#[derive(Clone, Debug)]
pub struct Window {
    pub(super) order: Order,
    /// Set for `last`. The items are then read in reverse order.
    backward: bool,
    pub(super) size: usize,
    pub(super) skip: u64,
    /// Where reading starts and stops.
    from: Option<Position>,
    to: Option<Position>,
}

#[derive(Clone, Debug, Default)]
pub struct Page {
    pub items: Vec<Item>,
    /// Each item's, if they are ordered by rank.
    pub(super) ranks: Vec<usize>,
    pub has_next: bool,
    pub has_previous: bool,
}

impl Window {
    pub fn new(order: Order, paging: &Paging<'_>, limits: &Limits) -> Result<Self> {
        let &Paging { first, after, last, before, offset } = paging;
        if first.is_some() && last.is_some() {
            refuse!(BadInput, "Give first or last, not both.");
        }
        let backward = last.is_some() || first.is_none() && before.is_some() && after.is_none();
        let position = |cursor: Option<&str>| cursor.map(|cursor| order.position(cursor)).transpose();
        let (from, to) = if backward { (before, after) } else { (after, before) };
        Ok(Self {
            size: page_size(
                if backward { "last" } else { "first" },
                first.or(last),
                DEFAULT_PAGE_ITEMS,
                limits,
            )?,
            skip: natural("offset", offset.unwrap_or(0))?,
            from: position(from)?,
            to: position(to)?,
            backward,
            order,
        })
    }

    /// The cursor of one of a page's items.
    pub fn cursor(&self, page: &Page, at: usize) -> String {
        match page.ranks.get(at) {
            Some(rank) => self.order.cursor_at(*rank as i32),
            None => self.order.cursor(&page.items[at].row()),
        }
    }

    /// MongoDB's filter and sort for the page.
    pub(super) fn phrase(&self, plan: &IndexPlan<'_>) -> (Document, Document) {
        let reversed = self.backward.then(|| self.order.reversed());
        let order = reversed.as_ref().unwrap_or(&self.order);
        (plan.filter_between(order, self.from.as_ref(), self.to.as_ref()), plan.sort(order))
    }

    /// One item more than the page is read, to learn whether there is another page.
    pub(super) fn limit(&self) -> usize {
        self.size + 1
    }

    /// The ranks to read, of so many matches.
    pub(super) fn ranks(&self, matches: usize) -> Vec<usize> {
        let (between, skip) = (self.ranks_between_cursors(matches), self.skip as usize);
        match self.backward {
            true => between.rev().skip(skip).take(self.limit()).collect(),
            false => between.skip(skip).take(self.limit()).collect(),
        }
    }

    /// How many of the best matches the page depends on.
    pub(super) fn ranks_needed(&self) -> usize {
        match self.backward {
            true => self.ranks_between_cursors(MAX_RANKED).end,
            false => self.ranks(MAX_RANKED).last().map_or(0, |last| last + 1),
        }
    }

    fn ranks_between_cursors(&self, matches: usize) -> Range<usize> {
        let rank =
            |position: &Option<Position>| usize::try_from(position.as_ref()?.0.first()?.as_i32()?).ok();
        let (after, before) = if self.backward { (&self.to, &self.from) } else { (&self.from, &self.to) };
        rank(after).map_or(0, |after| after + 1)..rank(before).map_or(matches, |before| before.min(matches))
    }

    pub(super) fn page(&self, mut items: Vec<Item>) -> Page {
        let page = self.cut(&mut items);
        Page { items, ..page }
    }

    /// Cuts what was read down to the page, in the list's order. Returns that page, still without its items.
    pub(super) fn cut<T>(&self, read: &mut Vec<T>) -> Page {
        let (ahead, behind) = (read.len() > self.size, self.from.is_some() || self.skip > 0);
        read.truncate(self.size);
        if self.backward {
            read.reverse();
        }
        let (has_next, has_previous) = if self.backward { (behind, ahead) } else { (ahead, behind) };
        Page { has_next, has_previous, ..Page::default() }
    }
}
