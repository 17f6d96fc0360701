//! The operator API: where sites lie, and how they are created, limited, moved, backed up and removed.

mod access;
pub mod backups;
mod clusters;
mod creation;
mod indexes;
mod interrupted_moves;
mod jobs;
mod limits;
mod moves;
mod pools;
mod removal;
pub mod shop;
mod traffic;
