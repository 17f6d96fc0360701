//! Checks a token once, and remembers it for as long as it and its key last.

use std::sync::{Arc, Weak};
use std::time::Duration;

use allot_model::{Code, refuse};
use allot_store::{Error, Lookups, Result, mongo::clock};
use jsonwebtoken::AlgorithmFamily;
use moka::sync::Cache;

use super::Settings;
use super::claims::{self, Bearer, Pointer, Signer};
use super::jwks::Jwks;
use super::key::{Key, Provider, expired};

const MAX_TOKEN_BYTES: usize = 16 << 10;

pub struct Verifier {
    site_secret: Option<Arc<Key>>,
    /// The same key as `site_secret`, unless operators have a secret of their own.
    operator_secret: Option<Arc<Key>>,
    public_keys: Vec<Arc<Key>>,
    jwks: Option<Jwks>,
    pointers: Vec<Pointer>,
    cache: Cache<Box<str>, Verified>,
    pub lookups: Lookups,
}

#[derive(Clone)]
pub struct Verified {
    pub bearer: Bearer,
    expires: i64,
    /// Dangles once the provider withdraws the key.
    key: Weak<Key>,
}

impl Verified {
    /// Fails once the token has expired, or its key has been withdrawn.
    pub fn check(&self) -> Result<()> {
        if self.expires <= clock::now().as_second() {
            return Err(expired());
        }
        if self.key.strong_count() == 0 {
            refuse!(Unauthenticated, "The key that signed the token has been withdrawn. Get a new token.");
        }
        Ok(())
    }

    pub fn time_left(&self) -> Duration {
        let now = Duration::try_from(clock::now().as_duration()).unwrap_or_default();
        Duration::from_secs(self.expires.max(0).unsigned_abs()).saturating_sub(now)
    }
}

impl Verifier {
    pub fn new(settings: &Settings, cache_bytes: usize) -> anyhow::Result<Self> {
        settings.check()?;
        let secret =
            |secret: &Option<String>| secret.as_deref().map(|secret| Key::secret(secret).map(Arc::new));
        let site_secret = secret(&settings.jwt_secret).transpose()?;
        let own_secret =
            settings.operator_secret.clone().filter(|own| Some(own) != settings.jwt_secret.as_ref());
        let provider = Provider::new(settings);
        let public_keys = settings.jwt_public_key.iter().map(|path| provider.key_in_file(path).map(Arc::new));
        Ok(Self {
            operator_secret: secret(&own_secret).transpose()?.or(site_secret.clone()),
            site_secret,
            public_keys: public_keys.collect::<anyhow::Result<_>>()?,
            jwks: settings.jwks_url.clone().map(|url| Jwks::follow(url, provider)).transpose()?,
            pointers: settings.claim.clone(),
            cache: Cache::<Box<str>, _>::builder()
                .max_capacity(cache_bytes as u64)
                // Its claims are kept as parsed JSON.
                .weigher(|token, _| 400 + 8 * token.len() as u32)
                .build(),
            lookups: Lookups::default(),
        })
    }

    pub async fn verify(&self, token: &str) -> Result<Verified> {
        if let Some(verified) =
            self.lookups.count(self.cache.get(token).filter(|known| known.check().is_ok()))
        {
            return Ok(verified);
        }
        let verified = Box::pin(self.verify_anew(token)).await?;
        verified.check()?;
        self.cache.insert(token.into(), verified.clone());
        Ok(verified)
    }

    async fn verify_anew(&self, token: &str) -> Result<Verified> {
        if token.len() > MAX_TOKEN_BYTES {
            refuse!(Unauthenticated, "The token is longer than {MAX_TOKEN_BYTES} bytes.");
        }
        let Ok(header) = jsonwebtoken::decode_header(token) else {
            refuse!(Unauthenticated, "The token is not a signed JWT. `allot token` prints one.");
        };
        let fixed = self.site_secret.iter().chain(&self.operator_secret).chain(&self.public_keys);
        if let Some(outcome) = fixed.filter(|key| key.fits(&header)).find_map(|key| self.open(token, key)) {
            return outcome;
        }
        if let Some(jwks) = self.jwks.as_ref().filter(|_| header.alg.family() != AlgorithmFamily::Hmac) {
            let open = || Some(jwks.fitting(&header)?.iter().find_map(|key| self.open(token, key)));
            if let Some(outcome) = open().flatten() {
                return outcome;
            }
            jwks.refresh().await;
            match open() {
                Some(Some(outcome)) => return outcome,
                Some(None) => {}
                None => {
                    refuse!(Unavailable, "The identity provider's keys cannot be fetched. Try again shortly.")
                }
            }
        }
        refuse!(Unauthenticated, "The token is not signed by a key that the server trusts.")
    }

    /// None if the key did not sign the token.
    fn open(&self, token: &str, key: &Arc<Key>) -> Option<Result<Verified>> {
        let is = |other: &Option<Arc<Key>>| other.as_ref().is_some_and(|other| Arc::ptr_eq(key, other));
        let (for_sites, for_operators) = (is(&self.site_secret), is(&self.operator_secret));
        let signer = if for_sites || for_operators { Signer::Platform } else { Signer::Provider };
        Some(key.open(token)?.and_then(|claims| {
            let bearer = claims::bearer(&claims, &self.pointers, signer)?;
            let fault = match bearer {
                Bearer::Operator if !for_operators => "Only the operator secret signs operators' tokens.",
                Bearer::Site(_) if for_operators && !for_sites => {
                    "The operator secret signs no site's tokens."
                }
                _ => {
                    let expires = claims::seconds(&claims, "exp").unwrap_or_default();
                    return Ok(Verified { bearer, expires, key: Arc::downgrade(key) });
                }
            };
            Err(Error::new(Code::Unauthenticated, fault))
        }))
    }
}
