//! A token's claims → who bears it.

use std::{str::FromStr, sync::Arc};

use allot_model::{Caller, Database, Role, refuse};
use allot_store::Result;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Bearer {
    Site(Arc<Caller>),
    Operator,
}

/// Where a claim lies in a provider's tokens: `role=/realm_access/roles`.
#[derive(Clone, Debug)]
pub struct Pointer {
    name: String,
    path: String,
}

impl FromStr for Pointer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            Some((name @ ("site" | "database" | "role"), path)) if path.starts_with('/') => {
                Ok(Self { name: name.to_owned(), path: path.to_owned() })
            }
            _ => {
                Err("write site, database or role, then = and a JSON pointer, as in role=/realm_access/roles")
            }
        }
    }
}

/// Who signed a token.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Signer {
    /// The platform, with a secret.
    Platform,
    /// An identity provider, with a private key.
    Provider,
}

pub fn bearer(claims: &Value, pointers: &[Pointer], signer: Signer) -> Result<Bearer> {
    let claim = |name: &str| {
        let pointed = pointers.iter().rfind(|pointer| pointer.name == name);
        let pointed = pointed.map(|pointer| claims.pointer(&pointer.path));
        // What `allot token` signs keeps working beside a provider, whose own `role` may mean something else.
        let found = match signer {
            Signer::Platform => pointed.flatten().or(claims.get(name)),
            Signer::Provider => pointed.unwrap_or(claims.get(name)),
        };
        found.filter(|value| !value.is_null())
    };
    let role = match claim("role") {
        None => Role::Visitor,
        Some(Value::Array(roles)) => {
            roles.iter().filter_map(|role| Role::deserialize(role).ok()).max().unwrap_or_default()
        }
        Some(role) if role == "operator" => match claim("site") {
            None => return Ok(Bearer::Operator),
            Some(_) => refuse!(Unauthenticated, "An operator's token must have no site."),
        },
        Some(role) => match Role::deserialize(role) {
            Ok(role) => role,
            Err(_) => refuse!(Unauthenticated, "The token's role is not visitor, member, admin or operator."),
        },
    };
    let Some(site) = claim("site").and_then(Value::as_str).filter(|site| !site.is_empty()) else {
        refuse!(Unauthenticated, "The token has no site claim, which must be the site's id as a string.");
    };
    let Ok(database) = claim("database").map_or(Ok(Database::Live), Database::deserialize) else {
        refuse!(Unauthenticated, "The token's database is neither live nor sandbox.");
    };
    let subject = claim("sub").and_then(Value::as_str).filter(|subject| !subject.is_empty());
    if role == Role::Member && subject.is_none() {
        refuse!(Unauthenticated, "A member's token needs a sub claim: the member's id, as a string.");
    }
    let (site, subject) = (site.to_owned(), subject.map(str::to_owned));
    let roles = claim("role").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let (roles, issued_at) = (roles.map(String::from).collect(), seconds(claims, "iat"));
    Ok(Bearer::Site(Arc::new(Caller {
        site,
        database,
        role,
        subject,
        issued_at,
        roles,
        claims: claims.clone(),
    })))
}

/// A claim that is a time. RFC 7519 lets it have a fraction.
pub fn seconds(claims: &Value, name: &str) -> Option<i64> {
    claims.get(name)?.as_f64().map(|seconds| seconds as i64)
}
