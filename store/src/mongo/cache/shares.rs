//! Keeps each site to its share of the cache.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A site may fill one of so many parts of the cache.
const PARTS: usize = 8;
/// Sites share these by hash.
const TALLIES: usize = 4096;

pub(super) struct Shares {
    tallies: Box<[Arc<AtomicUsize>]>,
    most: usize,
    hasher: foldhash::fast::RandomState,
}

/// Some of a site's bytes, until it is dropped.
pub(super) struct Share {
    tally: Arc<AtomicUsize>,
    bytes: usize,
    most: usize,
}

impl Shares {
    pub fn new(cache_bytes: usize) -> Self {
        let tallies = std::iter::repeat_with(Arc::default).take(TALLIES).collect();
        Self { tallies, most: cache_bytes / PARTS, hasher: Default::default() }
    }

    pub fn of(&self, site: &str) -> Share {
        let tally = self.tallies[self.hasher.hash_one(site) as usize % TALLIES].clone();
        Share { tally, bytes: 0, most: self.most }
    }
}

impl Share {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// False if the site would hold too much.
    pub fn grow(&mut self, bytes: usize) -> bool {
        self.bytes += bytes;
        self.tally.fetch_add(bytes, Relaxed) + bytes <= self.most
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.tally.fetch_sub(self.bytes, Relaxed);
    }
}
