//! Templates' definitions as their sites took them. Each is stored once, however many sites took it.

use allot_model::{Definitions, TemplateLink, quoted, refuse};
use bson::{Document, doc};
use mongodb::Collection;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{Catalog, record::SiteRecord, removed_sites::number_of};
use crate::mongo::ids_under;
use crate::{Result, error};

#[derive(Deserialize)]
struct Base {
    definitions: Definitions,
}

impl SiteRecord {
    /// What a site takes from this one as its template.
    pub(crate) fn as_template(&self) -> Result<Definitions> {
        let mut definitions = self.definitions.live();
        if let Some(changing) = definitions.collections.iter().find(|it| it.next.is_some()) {
            refuse!(Conflict, "template: {} is being changed. Try again shortly.", quoted(&changing.name));
        }
        (definitions.webhooks, definitions.link) = (Vec::new(), None);
        Ok(definitions)
    }

    /// Has it follow the template whose base `link` names, unless that is the site itself.
    pub(crate) fn follow(&mut self, link: Option<TemplateLink>) {
        let digest = Sha256::digest(&self.id);
        let percentile = (u32::from_be_bytes(std::array::from_fn(|at| digest[at])) % 100).cast_signed();
        let own = self.lineage().to_string();
        self.definitions.link =
            link.filter(|link| link.template != own).map(|link| TemplateLink { percentile, ..link });
    }
}

impl Catalog {
    /// Returns the link for a site that has taken these definitions.
    pub(crate) async fn store_base(
        &self,
        template: &SiteRecord,
        definitions: &Definitions,
    ) -> Result<TemplateLink> {
        let (definitions, lineage) =
            (bson::serialize_to_document(definitions)?, template.lineage().to_string());
        let base = format!(
            "{lineage}@{}@{}",
            number_of(&template.key),
            hex::encode(&Sha256::digest(definitions.to_vec()?)[..12])
        );
        let insert = doc! {"$setOnInsert": {"site": &template.id, "definitions": definitions}};
        self.bases().update_one(doc! {"_id": &base}, insert).upsert(true).await?;
        Ok(TemplateLink { template: lineage, base, ..TemplateLink::default() })
    }

    pub(crate) async fn base(&self, name: &str) -> Result<Definitions> {
        let bases = self.bases().clone_with_type::<Base>();
        let found = self.cluster.read(|| bases.find_one(doc! {"_id": name})).await?;
        found.map(|base| base.definitions).ok_or_else(|| error!(Conflict, "The template has been removed."))
    }

    /// The id of the template that a site follows. A link to one that was removed counts for nothing.
    pub async fn template_of(&self, site: &SiteRecord) -> Result<Option<String>> {
        let Some(link) = &site.definitions.link else { return Ok(None) };
        let base = self.bases().find_one(doc! {"_id": &link.base}).projection(doc! {"site": 1}).await?;
        Ok(base.and_then(|base| base.get_str("site").ok().map(String::from)))
    }

    pub(crate) async fn forget_bases(&self, template: &SiteRecord) -> Result<()> {
        let lineage = template.lineage();
        self.bases().delete_many(ids_under(lineage)).await?;
        Ok(())
    }

    fn bases(&self) -> Collection<Document> {
        self.database.collection("bases")
    }
}
