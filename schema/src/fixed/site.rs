//! Tells callers who they are.

use async_graphql::{Context, ID, Object, SimpleObject};

use super::{Database, Role, handle};

#[derive(Default)]
pub struct SiteQuery;

#[Object]
impl SiteQuery {
    /// The site that the token names.
    async fn site(&self, context: &Context<'_>) -> Site {
        let (site, caller) = (handle(context).site(), handle(context).caller());
        Site {
            id: ID(site.id.clone()),
            database: caller.database.into(),
            role: caller.role.into(),
            time_zone: site.time_zone.clone(),
        }
    }
}

/// A site, as one token sees it.
#[derive(SimpleObject)]
struct Site {
    /// The token's `site`.
    id: ID,
    /// The database that the token reads and writes.
    database: Database,
    /// What the token may do.
    role: Role,
    /// The IANA zone in which the site's metric days begin.
    time_zone: String,
}
