//! A site, and the people who call it.

use serde_json::{Value, json};

use super::{Caller, TestApp, sign};

/// It keeps its app running.
#[derive(Clone)]
pub struct Site {
    pub id: String,
    pub app: TestApp,
    database: &'static str,
}

impl Site {
    pub(super) fn new(app: &TestApp, id: &str) -> Self {
        Self { id: id.to_owned(), app: app.clone(), database: "live" }
    }

    /// The same site's sandbox: `site.sandbox().admin()`.
    pub fn sandbox(&self) -> Self {
        Self { database: "sandbox", ..self.clone() }
    }

    /// The same site, through another server.
    pub fn on(&self, app: &TestApp) -> Self {
        Self { app: app.clone(), ..self.clone() }
    }

    pub fn admin(&self) -> Caller {
        self.claiming(json!({"role": "admin"}))
    }

    pub fn member(&self, id: &str) -> Caller {
        self.claiming(json!({"role": "member", "sub": id}))
    }

    pub fn visitor(&self) -> Caller {
        self.claiming(json!({"role": "visitor"}))
    }

    /// A caller whose token has these claims beside the site's. A null leaves one out.
    pub fn claiming(&self, mut claims: Value) -> Caller {
        for (name, value) in [("site", &*self.id), ("database", self.database)] {
            claims.as_object_mut().unwrap().entry(name).or_insert(value.into());
        }
        self.app.bearer(&sign(claims))
    }
}
