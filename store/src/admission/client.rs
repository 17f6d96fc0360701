//! Who a budget or a rate is charged to.

use std::{hash::BuildHasher, net::IpAddr, sync::LazyLock};

use allot_model::{Caller, Role};

pub(super) static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);

/// One client, and the two groups that it belongs to, each as a hash.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Client {
    pub(super) site: u64,
    /// The site's clients that have the same role.
    pub(super) role: u64,
    pub(super) own: u64,
}

impl Client {
    /// A member is known by their id, and anyone else by their address.
    pub fn of(caller: &Caller, address: IpAddr) -> Self {
        let address = (caller.role != Role::Member).then_some(address);
        Self::new(&caller.site, Some(caller.role), (caller.owner(), address))
    }

    /// Someone who has shown no token yet. All such clients count as one site.
    pub fn stranger(address: IpAddr) -> Self {
        Self { site: 0, role: 1, own: HASHER.hash_one(address) }
    }

    pub fn operator() -> Self {
        Self::background("")
    }

    /// Stands for a site's jobs, and for what its requests share.
    pub(crate) fn background(site: &str) -> Self {
        Self::new(site, None, (None, None))
    }

    fn new(site: &str, role: Option<Role>, own: (Option<&str>, Option<IpAddr>)) -> Self {
        let site = HASHER.hash_one(site);
        let role = HASHER.hash_one((site, role));
        Self { site, role, own: HASHER.hash_one((role, own)) }
    }

    /// Who holds the client's connections. They count apart, so that its requests can evict those that are idle.
    pub fn connections(self) -> Self {
        Self { own: !self.own, ..self }
    }

    pub fn is_stranger(self) -> bool {
        self.site == 0
    }

    pub(super) fn levels(self) -> [u64; 3] {
        [self.site, self.role, self.own]
    }
}
