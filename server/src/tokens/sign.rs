//! Signs tokens with a shared secret.

use allot_model::Database;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The `role` claim.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Visitor,
    Member,
    Admin,
    Operator,
}

/// What a token says of its bearer.
#[derive(Clone, Debug, Serialize)]
pub struct Grant {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database: Option<Database>,
    pub role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub: Option<String>,
}

#[derive(Serialize)]
struct Claims<'a> {
    #[serde(flatten)]
    grant: &'a Grant,
    iat: i64,
    exp: i64,
}

impl Grant {
    pub fn operator() -> Self {
        Self { site: None, database: None, role: Role::Operator, sub: None }
    }

    /// A role in a site's live database.
    pub fn site(site: &str, role: Role) -> Self {
        Self { site: Some(site.to_owned()), database: None, role, sub: None }
    }

    /// An HS256 token, issued now.
    pub fn sign(&self, secret: &str, lifetime: SignedDuration) -> Result<String> {
        self.sign_with(Map::new(), secret, lifetime)
    }

    /// With more claims, which take the place of any of its own.
    pub fn sign_with(
        &self,
        more: Map<String, Value>,
        secret: &str,
        lifetime: SignedDuration,
    ) -> Result<String> {
        ensure!(!secret.is_empty(), "the secret is empty");
        let now = Timestamp::now();
        let claims =
            Claims { grant: self, iat: now.as_second(), exp: now.checked_add(lifetime)?.as_second() };
        let mut claims = json!(claims);
        more.into_iter().for_each(|(name, value)| claims[name] = value);
        let key = EncodingKey::from_secret(secret.as_bytes())?;
        Ok(jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key)?)
    }
}
