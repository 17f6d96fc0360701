//! Type systems: the operator's, and one for each set of definitions and role.

mod collection;
mod field;

use allot_store::{Role, Site};
use apollo_compiler::{
    Name, Schema,
    ast::{Definition, Document},
    schema::{ComponentOrigin, ExtendedType},
    validation::Valid,
};
use foldhash::HashMap;

/// Whom a type system is for. Sites that are defined alike share theirs.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub enum Audience {
    Operator,
    Site { shape: [u8; 32], role: Role },
}

pub struct Types {
    pub audience: Audience,
    pub schema: Valid<Schema>,
    pub census: Census,
    /// Of each input type that has any.
    required: HashMap<Name, Vec<Name>>,
}

/// How large a type system is.
#[derive(Default)]
pub struct Census {
    pub types: usize,
    /// Fields, arguments and enum values.
    pub members: usize,
    /// The most members in one type.
    pub widest: usize,
}

impl Types {
    pub fn operator(derived: &str) -> Self {
        Self::new(Audience::Operator, parse(derived, ""))
    }

    /// What every site has.
    pub fn fixed(derived: &str) -> Self {
        let audience = Audience::Site { shape: [0; 32], role: Role::Visitor };
        let mut schema =
            parse(derived, concat!(include_str!("shared.graphql"), include_str!("recording.graphql")));
        // So that the root is printed whole, with no extension.
        if let Some(ExtendedType::Object(root)) = schema.types.get_mut("Mutation") {
            root.make_mut().fields.values_mut().for_each(|field| field.origin = ComponentOrigin::Definition);
        }
        Self::new(audience, schema)
    }

    pub fn with_collections(&self, site: &Site, role: Role) -> Self {
        let mut schema = Schema::clone(&self.schema);
        collection::add_all(&mut schema, &site.definitions, role);
        Self::new(Audience::Site { shape: site.shape, role }, schema)
    }

    /// The fields that an input type cannot do without.
    pub fn required(&self, input: &Name) -> &[Name] {
        self.required.get(input).map_or(&[], Vec::as_slice)
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        200 * self.census.members
    }

    fn new(audience: Audience, schema: Schema) -> Self {
        let (mut census, mut required) = (Census::default(), HashMap::default());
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
            census = Census {
                types: census.types + 1,
                members: census.members + members,
                widest: census.widest.max(members),
            };
        }
        Self { audience, schema: Valid::assume_valid(schema), census, required }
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
