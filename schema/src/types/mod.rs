//! Type systems: the operator's, and one for each set of definitions and role.

mod collection;
mod field;
pub mod node;

use allot_model::Role;
use allot_store::{admission::Claim, admission::LARGE_BYTES, site::View};
use apollo_compiler::ast::{Definition, Document};
use apollo_compiler::schema::{ComponentOrigin, ExtendedType};
use apollo_compiler::validation::Valid;
use apollo_compiler::{Name, Schema};
use foldhash::HashMap;

/// What a collection and a field add to a type system's memory, at most.
const COLLECTION_BYTES: usize = 28 << 10;
const FIELD_BYTES: usize = 3 << 10;

/// What a site's type system is made from. Sites that are defined alike share theirs.
#[derive(Clone, Copy, Default, Eq, Hash, PartialEq)]
pub struct SchemaKey {
    pub shape: [u8; 32],
    pub role: Role,
}

pub struct Types {
    pub key: SchemaKey,
    pub schema: Valid<Schema>,
    pub size: SchemaSize,
    /// The required fields of each input type.
    required: HashMap<Name, Vec<Name>>,
    /// What a site's types are charged, whether they are cached or still in use.
    memory: Option<Claim>,
}

/// How large a type system is.
#[derive(Default)]
pub struct SchemaSize {
    pub types: usize,
    /// Fields, arguments and enum values.
    pub members: usize,
    /// The most members in one type.
    pub widest: usize,
}

impl Types {
    pub fn operator(derived: &str) -> Self {
        Self::new(SchemaKey::default(), parse(derived, ""))
    }

    /// What every site has.
    pub fn fixed(derived: &str) -> Self {
        let mut schema =
            parse(derived, concat!(include_str!("shared.graphql"), include_str!("recording.graphql")));
        // So that each root is printed whole, with no extension.
        for name in ["Query", "Mutation"] {
            if let Some(ExtendedType::Object(root)) = schema.types.get_mut(name) {
                root.make_mut()
                    .fields
                    .values_mut()
                    .for_each(|field| field.origin = ComponentOrigin::Definition);
            }
        }
        Self::new(SchemaKey::default(), schema)
    }

    pub fn with_collections(&self, site: &View, role: Role, memory: Claim) -> Self {
        let mut schema = Schema::clone(&self.schema);
        collection::add_all(&mut schema, &site.model, role);
        let mut types = Self::new(SchemaKey { shape: site.shape, role }, schema);
        types.memory = Some(memory);
        types
    }

    /// About how much memory [`Self::with_collections`] takes.
    pub fn weight_with_collections(&self, site: &View, role: Role) -> usize {
        let collections =
            site.model.collections(role).map(|it| COLLECTION_BYTES + FIELD_BYTES * it.fields.len());
        100 * self.size.members + collections.sum::<usize>()
    }

    /// The fields that an input type cannot do without.
    pub fn required(&self, input: &Name) -> &[Name] {
        self.required.get(input).map_or(&[], Vec::as_slice)
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        self.memory.as_ref().map_or(0, Claim::amount)
    }

    fn new(key: SchemaKey, schema: Schema) -> Self {
        let (mut size, mut required) = (SchemaSize::default(), HashMap::default());
        for (name, definition) in &schema.types {
            let members = match definition {
                ExtendedType::Object(object) => {
                    object.fields.values().map(|field| 1 + field.arguments.len()).sum()
                }
                ExtendedType::Enum(choices) => choices.values.len(),
                ExtendedType::InputObject(input) => {
                    let needed = input.fields.values().filter(|field| field.is_required());
                    let needed = Vec::from_iter(needed.map(|field| field.name.clone()));
                    required.extend((!needed.is_empty()).then(|| (name.clone(), needed)));
                    input.fields.len()
                }
                _ => 1,
            };
            size = SchemaSize {
                types: size.types + 1,
                members: size.members + members,
                widest: size.widest.max(members),
            };
        }
        Self { key, schema: Valid::assume_valid(schema), size, required, memory: None }
    }
}

/// Freeing a large schema takes long, and would fall to whichever request evicts it from the cache.
impl Drop for Types {
    fn drop(&mut self) {
        if self.weight() > LARGE_BYTES
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let parts =
                (std::mem::replace(&mut self.schema, Valid::assume_valid(Schema::new())), self.memory.take());
            runtime.spawn_blocking(|| drop(parts));
        }
    }
}

/// Of what async-graphql prints only the types are taken: the roots and built-in directives are implied.
fn parse(derived: &str, written: &str) -> Schema {
    let mut derived = Document::parse(derived, "derived").expect("async-graphql prints SDL");
    derived
        .definitions
        .retain(|it| !matches!(it, Definition::SchemaDefinition(_) | Definition::DirectiveDefinition(_)));
    let mut builder = Schema::builder().add_ast(&derived);
    if !written.is_empty() {
        builder = builder.parse(written, "written");
    }
    builder.build().expect("no type is defined twice")
}
