//! Finds, lists, creates, changes and removes sites.

use allot_store::Result;
use allot_store::catalog::SiteFilter;
use allot_store::operations::{self, NewSite, SiteChanges};
use async_graphql::{Context, ID, InputObject, MaybeUndefined, Object};

use super::site::{LimitsInput, Site};
use super::store;
use crate::fixed::scalars::Count;
use crate::fixed::{BulkResult, PageInfo, Role};

const PAGE_SITES: i32 = 50;

#[derive(Default)]
pub struct SitesQuery;

#[Object]
impl SitesQuery {
    /// Null if there is no such site.
    async fn site(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The site's id.")] id: ID,
    ) -> Option<Result<Site>> {
        Some(store(context).catalog.find_site(&id).await.transpose()?.map(Site))
    }

    /// The sites, in the order of their ids.
    async fn sites(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only those on this cluster.")] cluster: Option<String>,
        #[graphql(desc = "Only those in this pool.")] pool: Option<String>,
        #[graphql(desc = "Only those that follow this template.")] template: Option<ID>,
        #[graphql(desc = "How many; 50 if left out.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the page before.")] after: Option<String>,
    ) -> Result<SiteConnection> {
        let template = match template {
            // No site follows one that does not exist.
            Some(id) => Some(
                store(context)
                    .catalog
                    .find_site(&id)
                    .await?
                    .map(|it| it.lineage().to_string())
                    .unwrap_or_default(),
            ),
            None => None,
        };
        let filter = SiteFilter { cluster, pool, template };
        let (store, first) = (store(context), first.unwrap_or(PAGE_SITES));
        let page = store.catalog.list_sites(&filter, first, after.as_deref(), &store.limits).await?;
        let page_info = PageInfo {
            has_next_page: page.has_more,
            has_previous_page: after.is_some(),
            start_cursor: page.sites.first().map(|site| site.id.clone()),
            end_cursor: page.sites.last().map(|site| site.id.clone()),
        };
        Ok(SiteConnection { nodes: page.sites.into_iter().map(Site).collect(), page_info, filter })
    }
}

struct SiteConnection {
    nodes: Vec<Site>,
    page_info: PageInfo,
    filter: SiteFilter,
}

/// A page of sites.
#[Object]
impl SiteConnection {
    /// The page's sites.
    async fn nodes(&self) -> &[Site] {
        &self.nodes
    }

    /// Where the page lies in the list.
    async fn page_info(&self) -> &PageInfo {
        &self.page_info
    }

    /// How many sites all pages hold.
    async fn total_count(&self, context: &Context<'_>) -> Result<Count> {
        store(context).catalog.count_sites(&self.filter).await.map(Count)
    }
}

#[derive(Default)]
pub struct SitesMutation;

#[Object]
impl SitesMutation {
    /// Places the site in the least used pool that has room.
    async fn create_site(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The new site.")] input: SiteInput,
    ) -> Option<Result<Site>> {
        Some(operations::create_site(store(context), input.into()).await.map(Site))
    }

    /// Each site is created or rejected alone.
    async fn create_sites(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The new sites.")] inputs: Vec<SiteInput>,
    ) -> Option<Result<BulkResult>> {
        let sites = inputs.into_iter().map(Into::into).collect();
        let outcomes = operations::create_sites(store(context), sites).await;
        Some(outcomes.map(|outcomes| outcomes.into_iter().map(|site| Ok(site?.id)).collect()))
    }

    /// Holds on every server once it returns.
    async fn update_site(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The site's id.")] id: ID,
        #[graphql(desc = "Whether to refuse its requests. Its data stays.")] suspended: Option<bool>,
        #[graphql(desc = "The limits to change.")] limits: Option<LimitsInput>,
        #[graphql(
            desc = "Links it to a template: it then only gains things, and adopts those that it has alike. Null unlinks it."
        )]
        template: MaybeUndefined<ID>,
    ) -> Option<Result<Site>> {
        let (limits, template) =
            (limits.map(Into::into).unwrap_or_default(), template.map_value(String::from).into());
        Some(
            operations::update_site(store(context), &id, SiteChanges { suspended, limits, template })
                .await
                .map(Site),
        )
    }

    /// Refuses the site's tokens whose `iat` is before now, or absent.
    async fn revoke_tokens(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The site's id.")] id: ID,
        #[graphql(desc = "Only these roles', so that the visitor's token in a site's pages can stay good.")]
        roles: Option<Vec<Role>>,
    ) -> Option<Result<Site>> {
        let roles = roles.map(|roles| roles.into_iter().map(Into::into).collect());
        Some(operations::revoke_tokens(store(context), &id, roles).await.map(Site))
    }

    /// Refuses the site's tokens at once, then erases all that it stored. False if there is no such site.
    async fn remove_site(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The site's id.")] id: ID,
    ) -> Option<Result<bool>> {
        Some(operations::remove_site(store(context), &id).await)
    }
}

/// A new site.
#[derive(InputObject)]
struct SiteInput {
    /// 1 to 64 letters, digits, hyphens and underscores.
    id: ID,
    /// An IANA name. It fixes where the site's metric days begin, and cannot change.
    #[graphql(default = "UTC")]
    time_zone: String,
    /// A site whose collection and metric definitions the new site starts with, and whose rollouts it gets.
    template: Option<ID>,
    /// The template's collections whose live items are copied too.
    template_items: Option<Vec<String>>,
    /// The cluster to place it on; `default` if left out.
    cluster: Option<String>,
    /// Limits of its own.
    limits: Option<LimitsInput>,
}

impl From<SiteInput> for NewSite {
    fn from(input: SiteInput) -> Self {
        Self {
            id: input.id.0,
            time_zone: Some(input.time_zone),
            template: input.template.map(String::from),
            template_items: input.template_items.unwrap_or_default(),
            cluster: input.cluster,
            limits: input.limits.map(Into::into).unwrap_or_default(),
        }
    }
}
