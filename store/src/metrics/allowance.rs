//! A limit that all parts of one request draw on.

use std::{sync::atomic::AtomicUsize, sync::atomic::Ordering::Relaxed};

use allot_model::refuse;

use crate::Result;

pub struct Allowance {
    limit: usize,
    spent: AtomicUsize,
    unit: &'static str,
    advice: &'static str,
}

impl Allowance {
    pub fn new(limit: usize, unit: &'static str, advice: &'static str) -> Self {
        Self { limit, spent: AtomicUsize::new(0), unit, advice }
    }

    pub fn left(&self) -> usize {
        self.limit.saturating_sub(self.spent.load(Relaxed))
    }

    pub fn spend(&self, amount: usize) -> Result<()> {
        let Self { limit, unit, advice, .. } = self;
        if self.spent.fetch_add(amount, Relaxed) + amount > *limit {
            refuse!(LimitExceeded, "One request may use at most {limit} {unit}. {advice}");
        }
        Ok(())
    }
}
