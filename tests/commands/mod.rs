//! The command line.

mod clients;
mod dev;
mod readme;
mod record;
