//! Who is calling.

pub mod sign;
