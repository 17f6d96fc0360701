//! Tells from a root field's name what answers it.

use allot_model::{Action, Collection, Role};
use strum::{IntoStaticStr, VariantArray};

#[derive(Clone, Copy)]
pub enum Root<'a> {
    /// `__schema`, `__type` or `__typename`.
    Introspection,
    /// A resolver that is the same for every site.
    Derived,
    /// `recordEvents`.
    Record,
    /// `node`.
    Node,
    /// One of a collection's fields, such as `posts_list`.
    Generated { collection: &'a str, verb: Verb },
}

impl<'a> Root<'a> {
    /// Only generated names hold an underscore after their first letter, and no verb does.
    pub fn of(name: &'a str) -> Self {
        if name.starts_with("__") {
            return Self::Introspection;
        }
        match name {
            "recordEvents" => return Self::Record,
            "node" => return Self::Node,
            _ => {}
        }
        let generated = name.rsplit_once('_').and_then(|(collection, suffix)| {
            let verb = Verb::VARIANTS.iter().copied().find(|verb| verb.name() == suffix)?;
            Some(Self::Generated { collection, verb })
        });
        generated.unwrap_or(Self::Derived)
    }

    /// Whether nothing but the items, as they are now, decides its answer.
    pub fn is_of_items(self) -> bool {
        matches!(self, Self::Node | Self::Generated { verb: Verb::Get | Verb::List | Verb::Aggregate, .. })
    }

    /// Whether every site has it. Only such a mutation can change definitions.
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Derived | Self::Record)
    }
}

/// What a generated root field does to its collection.
#[derive(Clone, Copy, Debug, Eq, IntoStaticStr, PartialEq, VariantArray)]
#[strum(serialize_all = "camelCase")]
pub enum Verb {
    Get,
    List,
    Aggregate,
    History,
    Insert,
    Save,
    Update,
    Upsert,
    Remove,
    InsertMany,
    SaveMany,
    UpdateMany,
    RemoveMany,
    Changes,
}

impl Verb {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The root type that holds it.
    pub fn parent(self) -> &'static str {
        match self {
            Self::Get | Self::List | Self::Aggregate | Self::History => "Query",
            Self::Changes => "Subscription",
            _ => "Mutation",
        }
    }

    /// Whether a role's schema has it. The store decides again, for each item.
    pub fn is_offered(self, collection: &Collection, role: Role) -> bool {
        let allows = |action| collection.allows(role, action);
        match self {
            Self::Get | Self::List | Self::Aggregate | Self::Changes => allows(Action::Read),
            Self::Insert | Self::InsertMany => allows(Action::Insert),
            Self::History | Self::Save | Self::SaveMany => role == Role::Admin,
            Self::Update | Self::UpdateMany => allows(Action::Update),
            Self::Upsert => allows(Action::Insert) && allows(Action::Update),
            Self::Remove | Self::RemoveMany => allows(Action::Remove),
        }
    }
}
