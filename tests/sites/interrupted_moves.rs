//! Servers die and freeze in the middle of a move, under traffic, and nothing acknowledged is harmed.

use allot_mongod::Mongod;
use bson::{Document, doc};

use super::shop::{
    add_products, move_to, operate, reaches, relocation, show, start_move, stocked, whereabouts,
};
use super::traffic::Traffic;
use crate::app::{Site, TestApp, eventually};

const FLAGS: [&str; 2] = ["--fold-delay-ms", "50"];
const PRODUCTS: usize = 50;
const SHARED: &str = r#"storage: SHARED, cluster: "default""#;
const DEDICATED: &str = r#"storage: DEDICATED, cluster: "default""#;
const FAR: &str = r#"storage: DEDICATED, cluster: "second""#;

/// A move under way, on a server that MongoDB answers slowly, so that a test can catch it in any state.
struct SlowMove {
    site: Site,
    mover: TestApp,
    id: String,
    traffic: Traffic,
    _mongod: Mongod,
}

impl SlowMove {
    async fn start(from: &str, to: &str) -> Self {
        let mongod = Mongod::temporary().await.unwrap();
        let server = async |name: &str| {
            let uri = |database| format!("{}&appName={name}", mongod.uri_for(database));
            let second = format!("second={}", uri("moves_far"));
            TestApp::start_on(&uri("moves"), &[FLAGS, ["--cluster", &second]].concat()).await
        };
        let app = server("writer").await;
        let site = stocked(&app, 0).await;
        if from != SHARED {
            move_to(&site, from).await;
        }
        add_products(&site, 0..PRODUCTS).await;
        let mover = server("mover").await;
        let traffic = Traffic::start(&[site.clone(), site.on(&app.another().await)]).await;
        let slow = doc! {"appName": "mover", "failCommands": ["getMore", "commitTransaction"], "blockConnection": true, "blockTimeMS": 250};
        let fail_point = doc! {"configureFailPoint": "failCommand", "mode": "alwaysOn", "data": slow};
        app.mongo().await.database("admin").run_command(fail_point).await.unwrap();
        loop {
            let id = start_move(&site.on(&mover), to).await;
            let is_mover = || mover.logged("moving a site").iter().any(|line| line["relocation"] == id);
            eventually("a server takes the move", async || {
                is_mover() || relocation(&app, &id).await["total"] != 0
            })
            .await;
            if is_mover() {
                return Self { site, mover, id, traffic, _mongod: mongod };
            }
            // Another server was quicker to take it.
            if !operate(&site, &format!(r#"cancelRelocation(id: "{id}") {{ id }}"#)).await.is_ok() {
                reaches(&app, &id, &["DONE"]).await;
                move_to(&site, from).await;
            }
            // For as long as that server has the lock, it would take the next move too.
            let (catalog, mine) = (app.mongo().await.database("moves_catalog"), doc! {"_id": &site.id});
            eventually("the site has no job and no lock", async || {
                let find =
                    async |name| catalog.collection::<Document>(name).find_one(mine.clone()).await.unwrap();
                find("sites").await.unwrap().get_array("jobs").unwrap().is_empty()
                    && find("locks").await.is_none()
            })
            .await;
        }
    }

    async fn reaches(&self, state: &str) {
        reaches(&self.site.app, &self.id, &[state]).await;
    }

    async fn holds_writes(&self) {
        self.reaches("SWITCHING").await;
        let sites = self.site.app.mongo().await.database("moves_catalog").collection::<Document>("sites");
        eventually("writes are held", async || {
            sites.find_one(doc! {"gate": "held"}).await.unwrap().is_some()
        })
        .await;
    }

    /// Gives the site, with the MongoDB that must outlive it.
    async fn finished_by_another(self) -> (Site, Mongod) {
        let moved = reaches(&self.site.app, &self.id, &["CLEANING", "DONE"]).await;
        assert_eq!(show(&self.site, "placement { storage cluster pool }").await["placement"], moved["to"]);
        self.traffic.stop().await.assert_matches(&self.site).await;
        let stock = self
            .site
            .admin()
            .query(r#"{ products_list(filter: {code: {startsWith: "c"}}) { totalCount } }"#)
            .await;
        assert_eq!(stock.data()["products_list"]["totalCount"], PRODUCTS);
        (self.site, self._mongod)
    }
}

#[tokio::test]
async fn the_mover_is_killed_while_copying() {
    let moving = SlowMove::start(SHARED, DEDICATED).await;
    eventually("some is copied", async || relocation(&moving.site.app, &moving.id).await["copied"] != 0)
        .await;
    moving.mover.kill();
    moving.finished_by_another().await;
}

#[tokio::test]
async fn the_mover_is_killed_while_catching_up() {
    let moving = SlowMove::start(DEDICATED, FAR).await;
    moving.reaches("CATCHING_UP").await;
    moving.mover.kill();
    moving.finished_by_another().await;
}

#[tokio::test]
async fn the_mover_is_killed_while_it_holds_writes() {
    let moving = SlowMove::start(FAR, SHARED).await;
    moving.holds_writes().await;
    moving.mover.kill();
    moving.finished_by_another().await;
}

#[tokio::test]
async fn the_mover_is_killed_while_cleaning() {
    let moving = SlowMove::start(SHARED, FAR).await;
    moving.reaches("CLEANING").await;
    moving.mover.kill();
    let id = moving.id.clone();
    let (site, _mongod) = moving.finished_by_another().await;

    reaches(&site.app, &id, &["DONE"]).await;
    assert!(whereabouts(&site).await.iter().all(|place| place.contains("dedicated")));
}

#[tokio::test]
async fn a_mover_that_wakes_after_it_was_replaced_writes_nothing() {
    let moving = SlowMove::start(SHARED, DEDICATED).await;
    moving.reaches("CATCHING_UP").await;
    moving.mover.pause();
    moving.reaches("CLEANING").await;
    moving.traffic.flows().await;

    moving.mover.resume();
    eventually("it gives up", async || !moving.mover.logged("left a job for later").is_empty()).await;

    moving.finished_by_another().await;
}

#[tokio::test]
async fn a_writing_server_is_frozen_across_the_switch() {
    let app = TestApp::start_with(&FLAGS).await;
    let (site, frozen) = (stocked(&app, 100).await, app.another().await);
    let traffic = Traffic::start(&[site.clone(), site.on(&frozen)]).await;

    frozen.pause();
    let id = start_move(&site, "storage: DEDICATED").await;
    reaches(&app, &id, &["CLEANING"]).await;
    traffic.flows().await;
    frozen.resume();
    frozen.ready().await;

    traffic.stop().await.assert_matches(&site.on(&frozen)).await;
}
