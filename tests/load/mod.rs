//! One client cannot hurt its site, nor one site the others. These are the floods of `benches/load`, on small budgets.

mod connections;
mod memory;
mod metrics;
mod orders;
mod rates;

use serde_json::json;

use crate::app::{Site, TestApp};

const SITE: &str = r#"mutation {
    createCollection(input: {name: "notes", permissions: {read: ANYONE, insert: ANYONE, update: ANYONE}, fields: [
        {name: "text", type: STRING}, {name: "n", type: INT, min: 0}, {name: "code", type: STRING, index: UNIQUE}
        {name: "about", type: REFERENCE, references: "notes", list: true}
    ]}) { name }
    defineMetric(input: {name: "views", segments: ["page"], record: ANYONE}) { name }
}"#;
const INSERT: &str = "mutation($item: Notes_Input!) { notes_insert(item: $item) { _id } }";
const INSERT_MANY: &str =
    "mutation($items: [Notes_Input!]!) { notes_insertMany(items: $items) { applied rejected { code } } }";
const RECORD: &str = "mutation($events: [EventInput!]!) { recordEvents(events: $events) { recorded } }";

/// A site to flood, and its neighbour.
struct Street {
    app: TestApp,
    site: Site,
    neighbour: Site,
}

impl Street {
    async fn with(flags: &[&str]) -> Self {
        Self::on(TestApp::start_with(flags).await).await
    }

    async fn on(app: TestApp) -> Self {
        Self { site: app.site_with(SITE).await, neighbour: app.site_with(SITE).await, app }
    }

    /// The neighbour, the site's admin, a visitor from another address, the operator and the probes are all served.
    async fn assert_others_are_served(&self) {
        let honest = self.site.visitor().from("203.0.113.9");
        for caller in [self.neighbour.visitor(), self.site.admin(), honest] {
            caller.query_with(INSERT, json!({"item": {"text": "x".repeat(50_000)}})).await.data();
            caller.query(r#"{ notes_get(id: "none") { _id } }"#).await.data();
        }
        self.app.operator().query("{ pools { name } }").await.data();
        assert_eq!(self.app.probe("/livez").await, Some(200));
    }

    /// `figure` is `size`, `used` or `refusals_total`.
    async fn budget(&self, figure: &str, budget: &str) -> f64 {
        self.app.gauge(&format!(r#"allot_budget_{figure}{{budget="{budget}"}}"#)).await
    }
}
