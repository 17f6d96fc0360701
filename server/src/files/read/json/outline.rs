//! Finds where a file that is one JSON object has its records.

use std::collections::HashSet;
use std::fmt;

use allot_model::quoted;
use allot_store::Result;
use indicatif::ProgressBar;
use itertools::Itertools;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{fault, rows::MAX_KEYS};
use crate::files::read::{ReadOptions, Source, unreadable};
use crate::files::{argument, refusal};

/// How many keys down records are looked for, and how many places are offered.
const MAX_DEPTH: u8 = 6;
const MAX_PLACES: usize = 12;
const MAX_KEY_BYTES: usize = 200;
/// Under these keys, even an empty list is where the records would be.
const USUAL_KEYS: [&str; 6] = ["items", "records", "data", "results", "rows", "features"];

#[derive(Default)]
pub struct Place {
    /// Dotted keys, which lead to a list of records or to an object of them. None if the top holds the rows.
    pub(super) path: Option<String>,
    pub note: Option<String>,
}

impl Place {
    /// Reads the first value of a file that `may_wrap` its records, unless an option says where they are.
    pub fn find(source: &Source, options: &ReadOptions, may_wrap: bool) -> Result<Self> {
        let at = |path: &str| Self { path: Some(path.to_owned()), note: None };
        match options.records.as_deref() {
            None if may_wrap => {}
            None | Some("none") => return Ok(Self::default()),
            Some(path) => return Ok(at(path.strip_prefix('.').unwrap_or(path))),
        }
        let row_bytes = Default::default();
        let text = source.text(options.encoding, &ProgressBar::hidden(), &row_bytes);
        let mut json = serde_json::Deserializer::from_reader(text.map_err(|error| unreadable(1, error))?);
        let outline = Outline { depth: MAX_DEPTH, forget_bytes: &|| _ = row_bytes.take() };
        let Node::Object(top) = outline.deserialize(&mut json).map_err(|error| fault(error, None))? else {
            return Ok(Self::default());
        };
        let option =
            |path: &String| format!("--records {}", argument(if path.is_empty() { "." } else { path }));
        match &top.places[..] {
            _ if json.end().is_err() => Ok(Self::default()),
            [] if top.has_id => Ok(Self::default()),
            places if places.is_empty() || top.is_within_a_record => {
                let options = places.iter().map(option).reduce(|all, next| format!("{all} or {next}"));
                let options = options.unwrap_or("--records PATH".to_owned());
                let note = format!("The file is read as one record. For records inside it, use {options}.");
                Ok(Self { path: None, note: Some(note) })
            }
            [only] => {
                let whole = "To read the whole file as one, use --records none.";
                let note = match only.as_str() {
                    "" => format!("Each key of the file is read as the id of a record. {whole}"),
                    path => format!("The records are those under {}. {whole}", quoted(path)),
                };
                Ok(Self { note: Some(note), ..at(only) })
            }
            several => Err(refusal(format!(
                "The file has records in several places. Choose one with {}, or read the whole file as one record \
                 with --records none.",
                several.iter().map(option).join(" or "),
            ))),
        }
    }
}

pub enum Node {
    Null,
    Scalar,
    EmptyList,
    Records,
    OtherList,
    Object(Object),
}

#[derive(Default)]
pub struct Object {
    /// Its first keys.
    keys: HashSet<String>,
    /// The paths from here to records. An empty one stands for this object.
    places: Vec<String>,
    /// Whether it has a member that is no place and holds none, as a record has.
    has_fields: bool,
    has_id: bool,
    /// Whether its places lie in an object that has an id, as the lines of an order do.
    is_within_a_record: bool,
}

/// Reads a value of any size in little memory, and tells what it is.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    /// At 0, the members of an object are not looked at.
    depth: u8,
    /// Is called all along, since the limit on a row's size is not meant for this.
    forget_bytes: &'a dyn Fn(),
}

impl<'a> Outline<'a> {
    pub fn passing_over(forget_bytes: &'a dyn Fn()) -> Self {
        Self { depth: 0, forget_bytes }
    }
}

/// What tells an object that has a record under each key.
#[derive(Default)]
struct Keyed {
    members: u64,
    /// How many of the members are objects, how many of those have fields, and how many share a key with an earlier one.
    objects: u64,
    records: u64,
    alike: u64,
    their_keys: HashSet<String>,
    has_generated_key: bool,
}

impl Keyed {
    fn add(&mut self, key: &str, member: &Node) {
        self.members += u64::from(!matches!(member, Node::Null));
        self.has_generated_key |= key.contains(|c: char| c.is_ascii_digit()) || key.starts_with('-');
        if let Node::Object(Object { keys, has_fields, .. }) = member {
            self.objects += 1;
            self.records += u64::from(*has_fields);
            self.alike += u64::from(!keys.is_disjoint(&self.their_keys));
            self.their_keys.extend(keys.iter().take(MAX_KEYS.saturating_sub(self.their_keys.len())).cloned());
        }
    }

    fn holds_records(&self) -> bool {
        let are_alike = self.alike > 0 && 2 * self.alike + 1 >= self.objects;
        let are_all_records = self.records > 0 && self.records == self.members;
        // A stray value among many such objects is then refused by its row, and does not make one record of them all.
        let are_mostly_objects = 3 * self.objects >= 2 * self.members;
        are_all_records && (self.has_generated_key || are_alike)
            || are_mostly_objects && self.has_generated_key && are_alike
    }
}

impl<'de> DeserializeSeed<'de> for Outline<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Node, D::Error> {
        json.deserialize_any(self).inspect(|_| (self.forget_bytes)())
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),+) => {
        $(fn $method<E>(self, _: $type) -> Result<Node, E> {
            Ok(Node::Scalar)
        })+
    };
}

impl<'de> Visitor<'de> for Outline<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut node = Node::EmptyList;
        while let Some(element) = list.next_element_seed(Self { depth: 0, ..self })? {
            node = match (node, element) {
                (so_far, Node::Null) => so_far,
                (Node::EmptyList | Node::Records, Node::Object(_)) => Node::Records,
                _ => Node::OtherList,
            };
        }
        Ok(node)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Node, A::Error> {
        let (mut object, mut keyed, mut empty_list) = (Object::default(), Keyed::default(), None);
        let mut only_key = None;
        while let Some(key) = members.next_key::<String>()? {
            let member = members.next_value_seed(Self { depth: self.depth.saturating_sub(1), ..self })?;
            if self.depth == 0 {
                continue;
            }
            keyed.add(&key, &member);
            if key.len() > MAX_KEY_BYTES {
                continue;
            }
            let below = |path: &String| if path.is_empty() { key.clone() } else { format!("{key}.{path}") };
            match member {
                Node::Records => object.places.push(key.clone()),
                Node::Object(inner) if !inner.places.is_empty() => {
                    object.is_within_a_record |= inner.is_within_a_record;
                    object.places.extend(inner.places.iter().map(below))
                }
                Node::EmptyList if USUAL_KEYS.contains(&key.as_str()) => empty_list = Some(key.clone()),
                Node::EmptyList if self.depth == MAX_DEPTH => only_key = Some(key.clone()),
                _ => object.has_fields = true,
            }
            object.places.truncate(MAX_PLACES);
            if object.keys.len() < MAX_KEYS {
                object.keys.insert(key);
            }
        }
        if keyed.holds_records() {
            return Ok(Node::Object(Object {
                keys: object.keys,
                places: vec![String::new()],
                ..Object::default()
            }));
        }
        if object.places.is_empty() {
            object.places.extend(empty_list.or(only_key.filter(|_| object.keys.len() == 1)));
        }
        object.has_id = ["id", "_id"].iter().any(|id| object.keys.contains(*id));
        object.is_within_a_record |= object.has_id && object.places != ["features"];
        Ok(Node::Object(object))
    }
}
