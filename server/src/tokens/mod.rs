//! Who is calling.

mod claims;
mod jwks;
mod key;
mod settings;
pub mod sign;
mod verify;

pub use self::{
    claims::Bearer,
    settings::Settings,
    verify::{Verified, Verifier},
};
