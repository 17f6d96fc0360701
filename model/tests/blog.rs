//! The model of a small blog, with no server and no database.

use allot_model::{
    Access, Action, Caller, Code, Collection, CollectionChanges, Database, Definer, DefinitionLimits,
    Definitions, Direction, Draft, FieldChange, FieldType, Filter, IndexKind, Item, Limits, Model,
    NewCollection, NewField, Order, Parser, PermissionChanges, Prefix, Purpose, Request, Result, Role,
    Viewer, Wanted,
};
use bson::{DateTime, doc};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};

const PREFIX: Prefix<'static> = Prefix { site: "blog", database: Database::Live, collection: "posts" };

struct Blog {
    definitions: Definitions,
    limits: Limits,
    model: Model,
}

fn field(name: &str, kind: FieldType) -> NewField {
    NewField { name: name.into(), kind, ..NewField::default() }
}

fn caller(role: Role) -> Caller {
    Caller {
        site: "blog".into(),
        database: Database::Live,
        role,
        subject: Some("ann".into()),
        ..Caller::default()
    }
}

fn redefined(definitions: &Definitions, wanted: Wanted, is_upgraded: bool) -> Result<Definitions> {
    let allowed = DefinitionLimits { limits: &Limits::default(), is_shared: true, is_upgraded };
    definitions.after(
        &definitions.resolve(&wanted, Definer { database: Database::Live, zone: "UTC", allowed })?,
        allowed,
    )
}

impl Blog {
    /// Members can read authors. Anyone can read the posts that are not drafts.
    fn new() -> Self {
        let (mut definitions, limits) = (Definitions::default(), Limits::default());
        let author = NewField {
            references: Some("authors".into()),
            reverse: Some("posts".into()),
            ..field("author", FieldType::Reference)
        };
        let posts = vec![
            NewField { max: Some(5.into()), index: IndexKind::Unique, ..field("title", FieldType::String) },
            field("draft", FieldType::Boolean),
            NewField { private: true, ..field("note", FieldType::String) },
            NewField { list: true, read_only: true, ..field("scores", FieldType::Int) },
            author,
        ];
        for (name, fields, read, visible) in [
            ("authors", vec![field("name", FieldType::String)], Access::Member, None),
            ("posts", posts, Access::Anyone, Some(json!({"_not": {"draft": {"eq": true}}}))),
        ] {
            let permissions =
                PermissionChanges { read: Some(read), visible: Some(visible), ..Default::default() };
            let input = NewCollection { name: name.into(), fields, permissions, ..Default::default() };
            definitions =
                redefined(&definitions, Wanted { create: vec![input], ..Wanted::default() }, true).unwrap();
        }
        Self { model: Model::new(&definitions, &limits), definitions, limits }
    }

    fn viewer<'a>(&'a self, model: &'a Model, caller: &'a Caller) -> Viewer<'a> {
        static UTC: TimeZone = TimeZone::UTC;
        Viewer::new(
            model,
            Request { caller, now: Timestamp::UNIX_EPOCH, zone: &UTC, limits: &self.limits, is_bound: None },
        )
    }

    fn posts(&self) -> &Collection {
        self.model.collection("posts").unwrap()
    }

    fn change(&self, changes: CollectionChanges) -> Result<Collection> {
        let wanted = Wanted { change: vec![("posts".into(), changes)], ..Wanted::default() };
        Ok(Collection::clone(redefined(&self.definitions, wanted, true)?.collection("posts")?))
    }

    fn post(&self, values: Value) -> Result<Item> {
        let (created, updated) = (DateTime::MIN, DateTime::MIN);
        let (id, owner, newer) = ("p".into(), Some("bob".into()), Default::default());
        let mut draft =
            Draft { id, created, updated, inserted: created, owner, revision: 1, values: [].into(), newer };
        for (name, json) in values.as_object().unwrap() {
            let field = self.posts().writable_field(name, Role::Admin, Action::Insert)?;
            draft.set(field.key, field.parse(json, &self.limits)?);
        }
        draft.conform(self.posts(), Role::Admin, &self.limits)?;
        draft.into_item(PREFIX, self.posts(), &self.limits)
    }

    fn filter(&self, role: Role, purpose: Purpose, json: Value) -> Result<Filter> {
        let caller = caller(role);
        let mut parser = Parser::new(self.viewer(&self.model, &caller), &self.limits, purpose);
        Ok(parser.filter(self.posts(), &json)?.unwrap_or_default())
    }

    fn matches(&self, role: Role, filter: Value, post: &Item) -> bool {
        self.filter(role, Purpose::Read, filter).unwrap().resolve([]).unwrap().matches(&post.row())
    }
}

#[test]
fn a_role_sees_no_private_field_and_no_relation_to_what_it_cannot_read() {
    let blog = Blog::new();
    let authors = blog.model.collection("authors").unwrap();
    let fields =
        |role| Vec::from_iter(blog.model.fields(blog.posts(), role).map(|field| field.name.as_str()));
    let reverse = |role| {
        let fields = blog.model.reverse_fields(authors, role);
        Vec::from_iter(fields.map(|it| format!("{}: {}.{}", it.name, it.from.name, it.reference.name)))
    };

    assert_eq!(fields(Role::Visitor), ["title", "draft", "scores"]);
    assert_eq!(fields(Role::Member), ["title", "draft", "scores", "author"]);
    assert_eq!(fields(Role::Admin), ["title", "draft", "note", "scores", "author"]);
    assert_eq!([reverse(Role::Visitor), reverse(Role::Member)], [vec![], vec!["posts: posts.author"]]);
}

#[test]
fn a_private_field_is_refused_just_as_one_that_does_not_exist() {
    let blog = Blog::new();
    let read = |name: &str| blog.filter(Role::Member, Purpose::Read, json!({name: {"eq": "x"}})).unwrap_err();
    let write = |name| blog.posts().writable_field(name, Role::Member, Action::Insert).unwrap_err();

    assert_eq!(read("note").message.replace("note", "nope"), read("nope").message);
    assert_eq!(write("note").message.replace("note", "nope"), write("nope").message);
    assert_eq!([write("note").code, write("scores").code], [Code::BadInput, Code::Forbidden]);
}

#[test]
fn a_draft_exists_for_admins_alone() {
    let blog = Blog::new();
    let posts = [json!({"draft": true}), json!({"draft": false}), json!({})].map(|it| blog.post(it).unwrap());
    let seen = |role| {
        let readable =
            blog.viewer(&blog.model, &caller(role)).readable(blog.posts()).unwrap().resolve([]).unwrap();
        posts.each_ref().map(|post| readable.matches(&post.row()))
    };

    assert_eq!([seen(Role::Member), seen(Role::Admin)], [[false, true, true], [true; 3]]);
}

#[test]
fn a_rule_that_no_longer_compiles_shows_nothing() {
    let blog = Blog::new();
    let model = Model::new(&blog.definitions, &Limits { max_filter_conditions: 1, ..Limits::default() });

    let readable = |role| blog.viewer(&model, &caller(role)).readable(blog.posts()).is_ok();

    assert_eq!([readable(Role::Visitor), readable(Role::Admin)], [false, true]);
}

#[test]
fn a_filter_on_a_reference_cannot_run_until_its_ids_are_looked_up() {
    let blog = Blog::new();
    let post = blog.post(json!({"author": "a1"})).unwrap();
    let not_by_ann = json!({"_not": {"author": {"name": {"eq": "Ann"}}}});

    let filter = blog.filter(Role::Admin, Purpose::Read, not_by_ann).unwrap();

    let matches = |anns_id: &str| {
        filter
            .resolve([allot_model::Matched { ids: vec![anns_id.into()], among: None }])
            .unwrap()
            .matches(&post.row())
    };
    assert_eq!((filter.targets(), filter.resolve([]).is_err()), (vec!["authors"], true));
    assert_eq!([matches("a1"), matches("a2")], [false, true]);
}

#[test]
fn one_element_of_a_list_must_meet_a_whole_range() {
    let blog = Blog::new();
    let in_range = |scores: Value| {
        let post = blog.post(json!({"scores": scores})).unwrap();
        blog.matches(Role::Visitor, json!({"scores": {"gt": 3, "lt": 7}}), &post)
    };

    assert_eq!([json!([1, 5]), json!([1, 9]), json!([])].map(in_range), [true, false, false]);
}

#[test]
fn a_member_cannot_find_out_who_else_owns_an_item() {
    let blog = Blog::new();
    let bobs = blog.post(json!({})).unwrap();

    let finds = |role| blog.matches(role, json!({"_owner": {"eq": "bob"}}), &bobs);

    assert_eq!([finds(Role::Member), finds(Role::Admin)], [false, true]);
}

#[test]
fn a_write_refuses_the_empty_conditions_that_a_read_accepts() {
    let blog = Blog::new();
    for filter in [json!({"title": {}}), json!({"title": {"contains": ""}}), json!({"_not": {"_or": []}})] {
        let parsed =
            [Purpose::Read, Purpose::Write].map(|it| blog.filter(Role::Admin, it, filter.clone()).is_ok());

        assert_eq!(parsed, [true, false], "{filter}");
    }
}

#[test]
fn visible_follows_a_rename_and_keeps_its_field_from_being_removed() {
    let blog = Blog::new();
    let rename = FieldChange { name: "draft".into(), rename: Some("hidden".into()), ..Default::default() };
    let remove = CollectionChanges { remove_fields: vec!["draft".into()], ..Default::default() };
    let no_rule = PermissionChanges { visible: Some(None), ..Default::default() };

    let renamed =
        blog.change(CollectionChanges { change_fields: vec![rename], ..Default::default() }).unwrap();

    assert_eq!(*renamed.permissions.visible.unwrap().0, json!({"_not": {"hidden": {"eq": true}}}));
    assert!(blog.change(remove.clone()).unwrap_err().message.starts_with("posts.draft: "));
    assert_eq!(blog.change(CollectionChanges { permissions: no_rule, ..remove }).unwrap().fields.len(), 4);
}

#[test]
fn an_item_is_stored_under_its_fields_keys_with_copies_for_the_indexes() {
    let post = Blog::new().post(json!({"title": "Hello", "author": "a1", "note": null})).unwrap();

    let stored = bson::Document::try_from(post.stored()).unwrap();

    let key = doc! {"site": "blog", "database": "live", "collectionName": "posts", "_id": "p"};
    assert_eq!([&stored["_id"], &stored["f"]], [&key.into(), &doc! {"k1": "Hello", "k5": "a1"}.into()]);
    assert_eq!(stored["u0"], "Hello".into());
    assert_eq!(stored["r"], bson::bson!([{"k": 0, "v": "bob"}, {"k": 5, "v": "a1"}]));
}

#[test]
fn a_length_counts_characters_and_its_error_names_the_field() {
    let blog = Blog::new();

    let refused = blog.post(json!({"title": "Hellos"})).unwrap_err();

    assert_eq!(refused.message, "posts.title: Its length would be 6, and its max is 5.");
    assert!(blog.post(json!({"title": "Žinių"})).is_ok());
}

#[test]
fn a_cursor_is_good_only_for_its_own_site_and_order() {
    let blog = Blog::new();
    let title = Viewer::admin(&blog.model).column(blog.posts(), "title").unwrap();
    let order = |site, direction| Order::new(Prefix { site, ..PREFIX }, vec![(title.clone(), direction)]);

    let cursor = order("blog", Direction::Asc).cursor(&blog.post(json!({"title": "Hi"})).unwrap().row());

    assert_eq!(order("blog", Direction::Asc).position(&cursor).unwrap().0, ["Hi".into(), "p".into()]);
    assert!(order("shop", Direction::Asc).position(&cursor).is_err());
    assert!(order("blog", Direction::Desc).position(&cursor).is_err());
}

#[test]
fn a_new_text_field_needs_format_2_only_once_no_older_server_runs() {
    let fields = vec![field("title", FieldType::String)];
    let create = vec![NewCollection { name: "notes".into(), fields, ..Default::default() }];
    for is_upgraded in [false, true] {
        let wanted = Wanted { create: create.clone(), ..Wanted::default() };
        assert_eq!(
            redefined(&Definitions::default(), wanted, is_upgraded).unwrap().need_format_2(),
            is_upgraded
        );
    }
}
