//! Whose tokens a server trusts.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use reqwest::Url;

use super::claims::Pointer;

/// The size of HS256's hash, which RFC 7518 sets as the least for its key.
const MIN_SECRET_BYTES: usize = 32;

#[derive(clap::Args, Clone)]
#[group(id = "tokens")]
#[command(next_help_heading = "Tokens")]
pub struct Settings {
    /// The secret that signs sites' tokens (HS256), of at least 32 bytes
    #[arg(long, env = "ALLOT_JWT_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub jwt_secret: Option<String>,
    /// The secret that signs operators' tokens [default: --jwt-secret]
    #[arg(long, env = "ALLOT_OPERATOR_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub operator_secret: Option<String>,
    /// A PEM file with an identity provider's RSA, EC or Ed25519 public key
    #[arg(long, env = "ALLOT_JWT_PUBLIC_KEY", value_delimiter = ',', value_name = "FILE")]
    pub jwt_public_key: Vec<PathBuf>,
    /// Where an identity provider publishes its keys
    #[arg(long, env = "ALLOT_JWKS_URL", hide_env_values = true, value_name = "URL")]
    pub jwks_url: Option<Url>,
    /// The `iss` that a provider's tokens must have
    #[arg(long, env = "ALLOT_JWT_ISSUER", value_name = "ISSUER")]
    pub jwt_issuer: Option<String>,
    /// The `aud` that a provider's tokens must have
    #[arg(long, env = "ALLOT_JWT_AUDIENCE", value_name = "AUDIENCE")]
    pub jwt_audience: Option<String>,
    /// Reads `site`, `database` or `role` from a JSON pointer: role=/realm_access/roles
    #[arg(long, env = "ALLOT_CLAIM", value_delimiter = ',', value_name = "NAME=POINTER")]
    pub claim: Vec<Pointer>,
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        let has_provider = self.jwks_url.is_some() || !self.jwt_public_key.is_empty();
        ensure!(
            has_provider || self.jwt_secret.is_some(),
            "no key to check tokens with: give --jwt-secret (`openssl rand -hex 32` makes one), \
             --jwt-public-key or --jwks-url"
        );
        ensure!(
            !has_provider || (self.jwt_issuer.is_some() && self.jwt_audience.is_some()),
            "a public key or JWKS also needs --jwt-issuer and --jwt-audience, or tokens that the provider \
             issued for other services would be accepted"
        );
        for (flag, secret) in
            [("--jwt-secret", &self.jwt_secret), ("--operator-secret", &self.operator_secret)]
        {
            ensure!(
                secret.as_ref().is_none_or(|secret| secret.len() >= MIN_SECRET_BYTES),
                "{flag} is too short: it needs {MIN_SECRET_BYTES} bytes, and `openssl rand -hex 32` makes one"
            );
        }
        ensure!(
            self.jwks_url.as_ref().is_none_or(|url| matches!(url.scheme(), "http" | "https")),
            "--jwks-url must start with https:// or http://"
        );
        Ok(())
    }
}
