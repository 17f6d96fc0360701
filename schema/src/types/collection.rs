//! What each collection adds to a role's schema: `collection.graphql`, with the collection's name for `T`
//! and its fields filled in, less whatever the role may not use.

use std::sync::LazyLock;

use allot_model::{Action, Collection, Field, Model, ReverseField, Role};
use apollo_compiler::ast::{FieldDefinition, InputValueDefinition, Type};
use apollo_compiler::schema::{ExtendedType, InputObjectType, ObjectType};
use apollo_compiler::{Name, Node, Schema};
use strum::VariantArray;

use super::field::{describe, filter_type, name, named, output_type, type_name, value_type};
use crate::root::Verb;

static PATTERN: LazyLock<Schema> = LazyLock::new(|| {
    Schema::parse(include_str!("collection.graphql"), "collection.graphql").expect("the pattern is SDL")
});

pub fn add_all(schema: &mut Schema, model: &Model, role: Role) {
    for collection in model.collections(role) {
        let mut generator = Generator { schema, model, collection, role };
        generator.inputs();
        generator.objects();
        generator.roots();
    }
}

struct Generator<'a> {
    schema: &'a mut Schema,
    model: &'a Model,
    collection: &'a Collection,
    role: Role,
}

impl Generator<'_> {
    fn inputs(&mut self) {
        let Self { model, collection, role, .. } = *self;
        let offers = |verb: Verb| verb.is_offered(collection, role);
        let shown = || model.fields(collection, role);
        let writable =
            |action| collection.fields.iter().filter(move |field| collection.takes(field, role, action));
        let is_admin = role == Role::Admin;
        if offers(Verb::List) || offers(Verb::Update) || offers(Verb::Remove) {
            self.input("T_Filter", true, shown(), filter_type);
            self.add_reverse_filters();
        }
        if offers(Verb::List) {
            self.input("T_Order", true, shown().filter(|field| field.is_sortable()), |_| named("Direction"));
        }
        if offers(Verb::Insert) {
            self.input("T_Input", is_admin, writable(Action::Insert), |field| {
                match collection.needs(field, role) {
                    true => value_type(field).non_null(),
                    false => value_type(field),
                }
            });
        }
        if offers(Verb::Update) {
            let changeable = || writable(Action::Update).filter(|field| !field.is_immutable_for(role));
            let known = || changeable().filter(|field| is_admin || !field.private);
            let numbers = known().filter(|field| field.kind.is_number() && !field.list);
            self.input("T_Patch", is_admin, changeable(), value_type);
            self.input("T_Numbers", false, numbers, value_type);
            self.input("T_Lists", false, known().filter(|field| field.list), value_type);
        }
    }

    fn add_reverse_filters(&mut self) {
        let filter = self.schema.types.get_mut(&type_name("T_Filter", &self.collection.name));
        let Some(ExtendedType::InputObject(filter)) = filter else { return };
        for ReverseField { name: reverse, from, reference } in
            self.model.reverse_fields(self.collection, self.role)
        {
            let description =
                format!("Some item of `{}` whose `{}` refers to this one.", from.name, reference.name);
            let field = input_field(
                reverse,
                Type::Named(type_name("T_Filter", &from.name)),
                Node::new_str(&description),
            );
            filter.make_mut().fields.insert(field.name.clone(), field.into());
        }
    }

    /// Adds an input type, unless it would be empty.
    fn input<'f>(
        &mut self,
        pattern: &str,
        with_system_fields: bool,
        fields: impl Iterator<Item = &'f Field>,
        type_of: impl Fn(&Field) -> Type,
    ) {
        let collection = &self.collection.name;
        let pattern = PATTERN.get_input_object(pattern).expect("the pattern has this input");
        let system = pattern.fields.values().filter(|_| with_system_fields);
        let own = fields.map(|field| {
            input_field(&field.name, type_of(field), describe(field, self.model.shows(field, self.role)))
        });
        let fields = system.map(|field| input_value(field, collection)).chain(own);
        let input = InputObjectType {
            name: type_name(&pattern.name, collection),
            description: pattern.description.clone(),
            directives: Default::default(),
            fields: fields.map(|field| (field.name.clone(), field.into())).collect(),
        };
        if !input.fields.is_empty() {
            self.schema.types.insert(input.name.clone(), input.into());
        }
    }

    fn objects(&mut self) {
        let reverse_fields = self.model.reverse_fields(self.collection, self.role).map(reverse_field);
        let shown = self.model.fields(self.collection, self.role);
        let own = shown.map(|field| FieldDefinition {
            description: Some(describe(field, true)),
            name: name(&field.name),
            arguments: Vec::new(),
            ty: output_type(field),
            directives: Default::default(),
        });
        self.object("T_Item", own.chain(reverse_fields).collect());
        let offered = [
            (Verb::List, &["T_Connection", "T_Edge", "T_Change"][..]),
            (Verb::History, &["T_History", "T_Version"]),
        ];
        for (verb, patterns) in offered {
            if verb.is_offered(self.collection, self.role) {
                patterns.iter().for_each(|pattern| self.object(pattern, Vec::new()));
            }
        }
    }

    fn object(&mut self, pattern: &str, own: Vec<FieldDefinition>) {
        let collection = &self.collection.name;
        let pattern = PATTERN.get_object(pattern).expect("the pattern has this type");
        let fields = pattern.fields.values().map(|field| output_field(field, collection)).chain(own);
        let mut object = empty(pattern, type_name(&pattern.name, collection));
        object.fields.extend(fields.map(|field| (field.name.clone(), field.into())));
        if let ("T_Item", Some(label)) = (pattern.name.as_str(), &self.collection.label) {
            object.description = Some(Node::new_str(label));
        }
        self.schema.types.insert(object.name.clone(), object.into());
    }

    fn roots(&mut self) {
        let Self { collection, role, .. } = *self;
        for verb in Verb::VARIANTS.iter().copied().filter(|verb| verb.is_offered(collection, role)) {
            let mut root = output_field(root_pattern(verb), &collection.name);
            root.name = name(&format!("{}_{}", collection.name, verb.name()));
            root.arguments.retain(|argument| self.schema.types.contains_key(argument.ty.inner_named_type()));
            let has = |argument| root.argument_by_name(argument).is_some();
            let is_of_use = match verb {
                Verb::InsertMany => has("items"),
                Verb::Upsert => has("item"),
                Verb::Update => has("set") || collection.sets_at_update(role),
                Verb::UpdateMany => has("set"),
                _ => true,
            };
            if is_of_use {
                self.parent(verb).fields.insert(root.name.clone(), root.into());
            }
        }
    }

    fn parent(&mut self, verb: Verb) -> &mut ObjectType {
        let parent = name(verb.parent());
        if verb == Verb::Changes {
            self.schema.schema_definition.make_mut().subscription = Some(parent.clone().into());
        }
        let pattern = PATTERN.get_object(&parent).expect("the pattern has each root type");
        match self.schema.types.entry(parent.clone()).or_insert_with(|| empty(pattern, parent).into()) {
            ExtendedType::Object(parent) => parent.make_mut(),
            _ => unreachable!("a root type is an object"),
        }
    }
}

/// It takes the same arguments as its collection's list.
fn reverse_field(ReverseField { name: reverse, from, reference }: ReverseField<'_>) -> FieldDefinition {
    let description = format!("The items of `{}` whose `{}` refers to this one.", from.name, reference.name);
    FieldDefinition {
        description: Some(Node::new_str(&description)),
        name: name(reverse),
        ..output_field(root_pattern(Verb::List), &from.name)
    }
}

fn root_pattern(verb: Verb) -> &'static FieldDefinition {
    PATTERN.type_field(verb.parent(), verb.name()).unwrap_or_else(|_| panic!("the pattern has {verb:?}"))
}

fn empty(pattern: &ObjectType, name: Name) -> ObjectType {
    ObjectType {
        name,
        description: pattern.description.clone(),
        implements_interfaces: pattern.implements_interfaces.clone(),
        directives: Default::default(),
        fields: Default::default(),
    }
}

fn output_field(pattern: &FieldDefinition, collection: &str) -> FieldDefinition {
    FieldDefinition {
        arguments: pattern.arguments.iter().map(|argument| input_value(argument, collection)).collect(),
        ty: instance(&pattern.ty, collection),
        ..pattern.clone()
    }
}

fn input_field(field: &str, ty: Type, description: Node<str>) -> Node<InputValueDefinition> {
    let (description, directives) = (Some(description), Default::default());
    Node::new(InputValueDefinition {
        description,
        name: name(field),
        ty: ty.into(),
        default_value: None,
        directives,
    })
}

fn input_value(pattern: &Node<InputValueDefinition>, collection: &str) -> Node<InputValueDefinition> {
    let mut value = pattern.clone();
    if pattern.ty.inner_named_type().starts_with("T_") {
        value.make_mut().ty = instance(&pattern.ty, collection).into();
    }
    value
}

fn instance(pattern: &Type, collection: &str) -> Type {
    let nullable = match pattern {
        Type::Named(name) | Type::NonNullNamed(name) => Type::Named(type_name(name, collection)),
        Type::List(element) | Type::NonNullList(element) => instance(element, collection).list(),
    };
    if pattern.is_non_null() { nullable.non_null() } else { nullable }
}
