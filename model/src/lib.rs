//! What a site defines and a caller asks, and the rules on both. Nothing here does I/O.
//!
//! A site's [`Definitions`] are compiled into a [`Model`]. A [`Viewer`] is that model as one caller sees it, and parses
//! the caller's [`Filter`]s. An [`Item`] is changed as a [`Draft`], which must keep the rules of its fields.

mod calendar;
mod caller;
mod compiled;
mod decimal;
mod definitions;
mod error;
mod filter;
mod interval;
mod item;
mod json;
mod limits;
pub mod time;
mod viewer;

pub use self::calendar::{Day, DayRange, Days, Moment, Month, start_of};
pub use self::caller::{Access, Caller, Database, Role};
pub use self::compiled::{Model, ReverseField};
pub use self::decimal::Decimal;
pub use self::definitions::{
    Collection, CollectionChanges, CustomIndex, DefinitionLimits, Definitions, Field, FieldChange, FieldKey,
    FieldType, Format, ImportKey, IndexKind, IndexSlot, JsonText, MetricChange, MetricDefinition,
    MetricDefinitions, NewCollection, NewField, Pattern, PermissionChanges, Permissions, SegmentSet, SetKey,
    Setting, is_legal_name,
};
pub use self::error::{Code, Error, Result, quoted};
pub use self::filter::{Condition, Direction, Filter, Order, Parser, Position, Purpose, Reference, Test};
pub use self::interval::Interval;
pub use self::item::{Cell, Column, Draft, Item, PAIRS, Place, Prefix, Row, elements, identity, pair, value};
pub use self::json::{Json, LongNumbers, parsed_bytes};
pub use self::limits::{Limits, MAX_STORED_ITEM_BYTES, natural, page_size};
pub use self::viewer::Viewer;
