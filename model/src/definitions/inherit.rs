//! Gives a site what has changed in its template, as a three-way merge of each setting.
//!
//! The three sides are the template as the site last took it, the template now, and the site. Things are matched by the
//! template's keys. Names are merged first and put into all three, since other settings mention them.

use std::sync::Arc;

use bson::oid::ObjectId;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::input::NewCollection;
use super::{Collection, Definer, Definitions, Field, Redefinition, Wanted};
use crate::{Error, Model, Result, error, refuse};

type Settings = Map<String, Value>;

/// Which template a site follows, and how far it has.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct TemplateLink {
    /// The template's lineage.
    pub template: String,
    /// Names the template's definitions as the site last took them. All before its last `@` changes with a restore in place.
    pub base: String,
    /// From 0 to 99. A rollout to some percent picks the sites below that.
    pub percentile: i32,
    /// Where the site has another key than the template, both: `posts` for a collection, `posts.k3` for a field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_keys: Vec<(String, String)>,
    /// The last rollout that changed the site.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<ObjectId>,
}

/// How the things of a base are found in the template.
#[derive(Clone, Copy, PartialEq)]
enum By {
    Key,
    Name,
}

impl TemplateLink {
    /// A template that was restored in place may have given its keys to other things.
    fn matching(&self, next: &Self) -> By {
        let [was, is] = [self, next].map(|link| link.base.rsplit_once('@').map(|(keys, _)| keys));
        if was == is { By::Key } else { By::Name }
    }
}

/// One thing on each side that has it.
#[derive(Clone, Copy)]
struct Sides<T> {
    base: Option<T>,
    template: Option<T>,
    site: Option<T>,
}

struct CollectionSides<'a> {
    collection: Sides<&'a Arc<Collection>>,
    fields: Vec<Sides<&'a Field>>,
}

impl Definitions {
    /// `link` is the one that the site will have. A conflict is an error that names its place.
    pub fn inherit(
        &self,
        base: &Self,
        template: &Self,
        link: TemplateLink,
        definer: Definer<'_>,
    ) -> Result<Redefinition> {
        let former = self.link.clone().unwrap_or_default();
        let site_key =
            |key: &str| former.other_keys.iter().find(|(it, _)| it == key).map(|(_, own)| own.clone());
        let (collections, by) =
            ([base, template, self].map(|side| side.collections.as_slice()), former.matching(&link));
        let with_fields = |collection| {
            let fields =
                Sides::<&Arc<Collection>>::all(collection).map(|it| it.map_or(&[][..], |it| &it.fields));
            let of_base = |key: &str| site_key(&format!("{}.{key}", collection.base?.key));
            CollectionSides {
                collection,
                fields: matched(fields, by, |it| it.origin().to_string(), of_base, |it| &it.name),
            }
        };
        let matched = matched(collections, by, |it| it.key.clone(), site_key, |it| &it.name)
            .into_iter()
            .map(with_fields)
            .collect_vec();
        let mut wanted = merge_collections(&matched, base.collections.is_empty(), definer)?;
        self.merge_metrics(base, template, &mut wanted)?;
        wanted.traffic = Some(self.traffic.inherit(&base.traffic, &template.traffic));
        let redefinition = self.resolve(&wanted, definer)?;
        let other_keys = matched.iter().flat_map(|sides| sides.other_keys(&redefinition)).collect();
        Ok(Redefinition { link: Some(TemplateLink { other_keys, ..link }), ..redefinition })
    }

    fn merge_metrics(&self, base: &Self, template: &Self, wanted: &mut Wanted) -> Result<()> {
        let live = self.live();
        let metrics = [base, template, &live].map(|side| side.metrics.as_slice());
        for metric in matched(metrics, By::Name, |it| it.name.clone(), |_| None, |it| &it.name) {
            let Some(name) = metric.template.or(metric.base).map(|it| &it.name) else { continue };
            let mut settings = metric.map(|it| it.declared());
            // A site's events add segments, and it keeps those in any case.
            let segments = settings.template.as_ref().and_then(|it| it.get("segments").cloned());
            [&mut settings.base, &mut settings.template, &mut settings.site]
                .into_iter()
                .flatten()
                .for_each(|it| _ = it.remove("segments"));
            match settings.merged(&format!("metrics.{name}"))? {
                Some(mut merged) => {
                    merged.extend(segments.map(|segments| ("segments".into(), segments)));
                    wanted.metrics.push(parsed(merged)?);
                }
                None => wanted.remove_metrics.extend(metric.site.map(|it| it.name.clone())),
            }
        }
        Ok(())
    }
}

/// Matches the things of the base, the template and the site. What the template has added may be in the site already,
/// under the same name.
fn matched<T>(
    [base, template, site]: [&[T]; 3],
    by: By,
    key: impl Fn(&T) -> String,
    site_key: impl Fn(&str) -> Option<String>,
    name: impl Fn(&T) -> &str,
) -> Vec<Sides<&T>> {
    let sign = |it: &T| if by == By::Key { key(it) } else { name(it).to_owned() };
    let mut template: IndexMap<_, _> = template.iter().map(|it| (sign(it), it)).collect();
    let (mut site, mut all): (IndexMap<_, _>, _) =
        (site.iter().map(|it| (key(it), it)).collect(), Vec::new());
    for base in base {
        let own_key = site_key(&key(base)).unwrap_or_else(|| key(base));
        all.push(Sides {
            base: Some(base),
            template: template.shift_remove(&sign(base)),
            site: site.shift_remove(&own_key),
        });
    }
    for added in template.into_values() {
        let same = site.values().position(|own| name(own) == name(added));
        all.push(Sides {
            base: None,
            template: Some(added),
            site: same.and_then(|at| Some(site.shift_remove_index(at)?.1)),
        });
    }
    all.extend(site.into_values().map(|own| Sides { base: None, template: None, site: Some(own) }));
    all
}

/// A site that was linked with no base keeps the settings of the collections that it has.
fn merge_collections(
    matched: &[CollectionSides<'_>],
    only_gains: bool,
    definer: Definer<'_>,
) -> Result<Wanted> {
    let renamed: Vec<_> = matched.iter().map(CollectionSides::renamed).try_collect()?;
    let models = [0, 1, 2].map(|side| {
        let collections = renamed.iter().filter_map(|it| it.as_ref().all()[side].cloned()).collect();
        Model::new(&Definitions { collections, ..Definitions::default() }, definer.allowed.limits)
    });
    let mut wanted = Wanted::default();
    for (sides, renamed) in matched.iter().zip(&renamed) {
        let Some(name) = sides.collection.template.or(sides.collection.base).map(|it| &it.name) else {
            continue;
        };
        let [base, template, site] =
            [0, 1, 2].map(|side| Some(renamed.as_ref().all()[side]?.declared(&models[side])));
        // A draft gives way to what the template has under its name, and none of its settings reaches live.
        let is_draft = sides.collection.site.is_some_and(|own| own.draft);
        let mut settings = Sides { base, template, site: site.filter(|_| !is_draft) };
        if settings.template.is_some() {
            [&mut settings.base, &mut settings.template, &mut settings.site]
                .into_iter()
                .flatten()
                .for_each(|it| it["fields"] = Value::Array(Vec::new()));
        }
        if only_gains && settings.site.is_some() {
            settings.template.clone_from(&settings.site);
        }
        let Some(merged) = settings.merged(name)? else {
            wanted.remove.extend(sides.collection.site.map(|it| it.name.clone()));
            continue;
        };
        let (mut declared, mut sources) = (parsed::<NewCollection>(merged)?, Vec::new());
        for field in &sides.fields {
            let live = Sides { site: field.site.filter(|own| !is_draft && !own.draft), ..*field };
            if let Some(merged) = live.map(Field::declared).merged(&sides.path_of(field))? {
                declared.fields.push(parsed(merged)?);
                sources.push(field.site);
            }
        }
        match sides.collection.site {
            Some(own) => wanted.change.push((name.clone(), own.changes_to(&declared, sources))),
            None => wanted.create.push(declared),
        }
    }
    Ok(wanted)
}

impl CollectionSides<'_> {
    fn path_of(&self, field: &Sides<&Field>) -> String {
        format!("{}.{}", self.collection.any().name, field.site.unwrap_or(field.any()).name)
    }

    /// The collection on each side, with the names that its fields will have in the site.
    fn renamed(&self) -> Result<Sides<Arc<Collection>>> {
        let mut renamed = self.collection.all().map(|it| it.map(|it| Collection::clone(it)));
        for field in &self.fields {
            let Sides { base: Some(base), template: Some(template), site: Some(site) } = *field else {
                continue;
            };
            let conflict = || both_changed(&self.path_of(field), "name or reverse");
            let name = chosen([base, template, site].map(|it| &it.name)).ok_or_else(conflict)?;
            let reverse = chosen([base, template, site].map(|it| &it.reverse)).ok_or_else(conflict)?;
            for (collection, key) in renamed.iter_mut().flatten().zip([base.key, template.key, site.key]) {
                for field in collection.fields.iter_mut().filter(|it| it.key == key) {
                    (field.name, field.reverse) = (name.clone(), reverse.clone());
                }
            }
        }
        for (renamed, former) in renamed.iter_mut().flatten().zip(self.collection.all().into_iter().flatten())
        {
            renamed.keep_visible_of(former)?;
        }
        let [base, template, site] = renamed.map(|it| it.map(Arc::new));
        Ok(Sides { base, template, site })
    }

    /// The template's keys and the site's, where they differ. What the site has removed has an empty one.
    fn other_keys(&self, redefinition: &Redefinition) -> Vec<(String, String)> {
        let Some(template) = self.collection.template else { return Vec::new() };
        let Some(own) = redefinition.collections().find(|it| it.name == template.name) else {
            return vec![(template.key.clone(), String::new())];
        };
        let of_field = |field: &Sides<&Field>| {
            let theirs = field.template?;
            let ours = if field.base.is_some() { field.site } else { own.field(&theirs.name).ok() }
                .map(Field::origin);
            let key = format!("{}.{}", template.key, theirs.origin());
            (ours != Some(theirs.origin())).then(|| (key, ours.map(|it| it.to_string()).unwrap_or_default()))
        };
        let of_collection = (own.key != template.key).then(|| (template.key.clone(), own.key.clone()));
        self.fields.iter().filter_map(of_field).chain(of_collection).collect()
    }
}

impl<T> Sides<T> {
    fn all(self) -> [Option<T>; 3] {
        [self.base, self.template, self.site]
    }

    fn any(self) -> T {
        self.all().into_iter().flatten().next().expect("some side has it")
    }

    fn as_ref(&self) -> Sides<&T> {
        Sides { base: self.base.as_ref(), template: self.template.as_ref(), site: self.site.as_ref() }
    }

    fn map<U>(self, change: impl Fn(T) -> U) -> Sides<U> {
        let [base, template, site] = self.all().map(|side| side.map(&change));
        Sides { base, template, site }
    }
}

impl Sides<Settings> {
    /// None if the site is not to have the thing.
    fn merged(self, path: &str) -> Result<Option<Settings>> {
        match self.all() {
            [Some(_), _, None] => Ok(None),
            [Some(base), None, Some(site)] if base == site => Ok(None),
            [Some(_), None, Some(_)] => {
                refuse!(Conflict, "{path}: The template has removed it, and the site has changed it.")
            }
            [None, Some(template), Some(site)] if template != site => {
                refuse!(
                    Conflict,
                    "{path}: The template has added it, and the site has its own, which differs."
                )
            }
            [None, template, site] => Ok(template.or(site)),
            [Some(base), Some(template), Some(site)] => {
                each_merged([&base, &template, &site], path).map(Some)
            }
        }
    }
}

fn each_merged(sides: [&Settings; 3], path: &str) -> Result<Settings> {
    let mut merged = Settings::new();
    for name in sides.iter().flat_map(|side| side.keys()).unique() {
        let (values, none) = (sides.map(|side| side.get(name)), Settings::new());
        let value = match name.as_str() {
            "permissions" => Some(
                each_merged(values.map(|it| it.and_then(Value::as_object).unwrap_or(&none)), path)?.into(),
            ),
            _ => chosen(values).ok_or_else(|| both_changed(path, name))?.cloned(),
        };
        merged.extend(value.map(|value| (name.clone(), value)));
    }
    Ok(merged)
}

/// None if the template and the site have changed it in different ways.
fn chosen<T: PartialEq>([base, template, site]: [T; 3]) -> Option<T> {
    if template == base { Some(site) } else { (site == base || site == template).then_some(template) }
}

fn both_changed(path: &str, setting: &str) -> Error {
    error!(Conflict, "{path}: Both the template and the site have changed its {setting}.")
}

fn parsed<T: DeserializeOwned>(settings: Settings) -> Result<T> {
    serde_json::from_value(settings.into()).map_err(Error::internal)
}
