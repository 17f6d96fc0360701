//! Who is calling, and the levels of access that a definition can require.

use derive_more::Display;
use serde::{Deserialize, Serialize};

/// What a verified token says.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Caller {
    pub site: String,
    pub database: Database,
    pub role: Role,
    /// The token's `sub`. A member always has one.
    pub subject: Option<String>,
    /// The token's `iat`, in seconds since the epoch.
    pub issued_at: Option<i64>,
    /// The entries of the token's `role`, if that is a list.
    pub roles: Vec<String>,
    /// All that the token says, for grants.
    pub claims: serde_json::Value,
}

impl Caller {
    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    /// The id that the caller's items carry as `_owner`. A visitor's token is public, so it owns nothing.
    pub fn owner(&self) -> Option<&str> {
        self.subject.as_deref().filter(|_| self.role != Role::Visitor)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Deserialize,
    Display,
    Eq,
    Hash,
    Ord,
    PartialEq,
    PartialOrd,
    Serialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[display("{}", self.as_str())]
pub enum Database {
    Sandbox,
    #[default]
    Live,
}

impl Database {
    pub const BOTH: [Self; 2] = [Self::Sandbox, Self::Live];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sandbox => "sandbox",
            Self::Live => "live",
        }
    }
}

/// Ordered from least to most trusted.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Visitor,
    Member,
    Admin,
}

/// What can be done to an item.
#[derive(Clone, Copy, Debug, Deserialize, Display, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum Action {
    Read,
    Insert,
    Update,
    Remove,
}

/// Who may act. An admin always may.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Anyone,
    Member,
    Owner,
    #[default]
    Admin,
}

impl Access {
    /// Whether the role may act at all. Under `Owner`, a member may still act only on their own items.
    pub fn admits(self, role: Role) -> bool {
        role >= match self {
            Self::Anyone => Role::Visitor,
            Self::Member | Self::Owner => Role::Member,
            Self::Admin => Role::Admin,
        }
    }
}
