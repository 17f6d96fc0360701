//! The operator API: where sites lie, and how they are created, limited, moved, backed up and removed.

mod access;
mod backups;
mod clusters;
mod creation;
mod indexes;
mod interrupted_moves;
mod limits;
mod moves;
mod pools;
mod removal;
mod shop;
mod traffic;
