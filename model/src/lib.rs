//! What a site defines and a caller asks, and the rules on both. Nothing here does I/O.
//!
//! A site's [`Definitions`] are compiled into a [`Model`]. A [`Viewer`] is that model as one caller sees it, and parses
//! the caller's [`Filter`]s. An [`Item`] is changed as a [`Draft`], which must keep the rules of its fields.

mod calendar;
mod caller;
pub mod cells;
mod compiled;
mod decimal;
mod definitions;
mod error;
mod filter;
mod interval;
mod item;
mod json;
mod limits;
mod page;
mod permissions;
mod reachable;
mod segment_filter;
mod text;
pub mod time;

pub use self::calendar::{Day, DayRange, Days, Moment, Month, Shift, start_of};
pub use self::caller::{Access, Action, Caller, Database, Role};
pub use self::compiled::{Model, ReverseField, Tie};
pub use self::decimal::Decimal;
pub use self::definitions::{
    ChangeKind, Collation, Collection, CollectionChanges, CompoundIndex, Declared, Definer, DefinitionLimits,
    Definitions, Difference, Field, FieldChange, FieldKey, FieldType, Format, ImportKey, IndexKind,
    IndexPart, IndexSlot, JsonText, MetricChange, MetricDefinition, MetricDefinitions, NewCollection,
    NewField, NewKey, NewMetric, NewWebhook, OnRemove, Pattern, PermissionChanges, Redefinition, Retention,
    SegmentSet, SetKey, Setting, TemplateLink, Traffic, TrafficMetric, Wanted, Webhook, is_legal_name,
};
pub use self::error::{Code, Error, Result, quoted};
pub use self::filter::{
    Comparison, Condition, Direction, Filter, Matched, Order, Parser, Position, Purpose, Reference, Search,
    Test,
};
pub use self::interval::Interval;
pub use self::item::{
    Cell, Column, Draft, Item, PAIRS, Place, Prefix, Row, elements, identity, in_message, key_value, pair,
    value,
};
pub use self::json::{Json, LongNumbers, parsed_bytes};
pub use self::limits::{Limits, MAX_STORED_ITEM_BYTES, natural, page_size};
pub use self::page::Page;
pub use self::permissions::{Grant, GrantInput, Permissions, Request, Rule, Viewer};
pub use self::reachable::{Reachable, network};
pub use self::segment_filter::{SegmentCondition, SegmentFilter, ValueTest};
pub use self::text::{Form, Language, Query, QueryWord, SearchMode, Term};
