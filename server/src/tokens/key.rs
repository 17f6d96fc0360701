//! A key, together with the algorithms and claims that it demands of a token.

use std::path::Path;

use allot_model::{Code, Json};
use allot_store::{Error, error, mongo::clock};
use anyhow::{Context, Result, anyhow};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header, Validation};
use serde_json::Value;

use super::{Settings, claims};

/// How far a signer's clock may run ahead of ours, in seconds. Expiry gets no such grace.
const CLOCK_SKEW: i64 = 60;

pub struct Key {
    /// What the key was published as, if it came from a JWKS.
    pub published: Option<Jwk>,
    material: DecodingKey,
    demands: Validation,
}

/// What a provider's tokens must say of themselves.
#[derive(Clone)]
pub struct Provider {
    issuer: Option<String>,
    audience: Option<String>,
}

impl Provider {
    pub fn new(settings: &Settings) -> Self {
        Self { issuer: settings.jwt_issuer.clone(), audience: settings.jwt_audience.clone() }
    }

    pub fn key_in_file(&self, path: &Path) -> Result<Key> {
        let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let material = [DecodingKey::from_rsa_pem, DecodingKey::from_ec_pem, DecodingKey::from_ed_pem]
            .into_iter()
            .find_map(|read| read(&pem).ok())
            .filter(|_| !String::from_utf8_lossy(&pem).contains("PRIVATE KEY"))
            .ok_or_else(|| anyhow!("{} is not an RSA, EC or Ed25519 public key in PEM", path.display()))?;
        Ok(self.key(material))
    }

    /// None for a key that cannot check signatures, and for a symmetric one, with which anyone could sign.
    pub fn published_key(&self, jwk: Jwk) -> Option<Key> {
        let material =
            DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        if jwk.common.public_key_use.as_ref().is_some_and(|purpose| *purpose != PublicKeyUse::Signature) {
            return None;
        }
        let mut key = self.key(material);
        if let Some(named) = jwk.common.key_algorithm {
            let named: Algorithm = named.to_string().parse().ok()?;
            key.demands.algorithms.retain(|algorithm| *algorithm == named);
        }
        Some(Key { published: Some(jwk), ..key })
    }

    fn key(&self, material: DecodingKey) -> Key {
        let mut key = Key::new(material);
        key.demands.validate_aud = true;
        key.demands.set_required_spec_claims(&["exp", "iss", "aud"]);
        key.demands.set_issuer(self.issuer.as_slice());
        key.demands.set_audience(self.audience.as_slice());
        key
    }
}

impl Key {
    pub fn secret(secret: &str) -> Result<Self> {
        Ok(Self::new(DecodingKey::from_secret(secret.as_bytes())?))
    }

    fn new(material: DecodingKey) -> Self {
        let mut demands = Validation::new_for_family(material.family());
        // The library would go by this server's own clock.
        demands.validate_exp = false;
        demands.validate_aud = false;
        Self { published: None, material, demands }
    }

    /// Whether a token with this header could be this key's. The header only narrows the search.
    pub fn fits(&self, header: &Header) -> bool {
        let id = self.published.as_ref().and_then(|jwk| jwk.common.key_id.as_ref());
        self.demands.algorithms.contains(&header.alg)
            && id.zip(header.kid.as_ref()).is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// The token's claims, or None if this key did not sign it.
    pub fn open(&self, token: &str) -> Option<Result<Value, Error>> {
        let fault = match jsonwebtoken::decode(token, &self.material, &self.demands) {
            Ok(jsonwebtoken::TokenData { claims: Json(claims), .. }) => {
                match claims.get("nbf").map(|_| claims::seconds(&claims, "nbf")) {
                    Some(None) => "The token's nbf has the wrong type.".to_owned(),
                    Some(Some(from)) if from > clock::now().as_second() + CLOCK_SKEW => {
                        "The token's nbf is still in the future.".to_owned()
                    }
                    _ => return Some(Ok(claims)),
                }
            }
            Err(error) => match error.into_kind() {
                ErrorKind::InvalidIssuer => {
                    "The token's iss is not the issuer that the server trusts.".into()
                }
                ErrorKind::InvalidAudience => "The token's aud does not name this service.".into(),
                ErrorKind::MissingRequiredClaim(claim) => format!("The token needs the claim {claim}."),
                ErrorKind::InvalidClaimFormat(claim) => format!("The token's {claim} has the wrong type."),
                _ => return None,
            },
        };
        Some(Err(Error::new(Code::Unauthenticated, fault)))
    }
}

pub fn expired() -> Error {
    error!(Unauthenticated, "The token has expired. Get a new one.")
}
