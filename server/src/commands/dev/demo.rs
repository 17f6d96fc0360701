//! The site `demo`: a small tea shop, made through the API as any site is.

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use serde_json::{Value, json};

use super::traffic;
use crate::commands::client::Client;

pub const SITE: &str = "demo";

/// Id, name, price, cost, origin and tags.
const PRODUCTS: [[&str; 6]; 8] = [
    ["sencha", "Sencha", "8.50", "3.10", "Japan", "green"],
    ["matcha", "Ceremonial matcha", "24.00", "11.40", "Japan", "green powder"],
    ["assam", "Assam second flush", "6.90", "2.20", "India", "black breakfast"],
    ["darjeeling", "Darjeeling first flush", "14.50", "6.80", "India", "black"],
    ["longjing", "Lóngjǐng", "16.00", "7.25", "China", "green"],
    ["puer", "Ripe pu’er cake", "32.00", "15.00", "China", "dark pressed"],
    ["oolong", "High mountain oolong", "19.90", "9.10", "Taiwan", "oolong"],
    ["rooibos", "Rooibos", "5.20", "1.60", "South Africa", "herbal caffeine-free"],
];
const REVIEWS: [(&str, u8, &str); 6] = [
    ("sencha", 5, "Fresh and grassy. Keep the water well off the boil."),
    ("sencha", 4, "Good for every day."),
    ("matcha", 5, "Whisks up without a lump."),
    ("assam", 4, "Strong enough for milk."),
    ("puer", 3, "Earthier than I expected."),
    ("rooibos", 5, "My evening cup."),
];

/// Makes the site anew, in place of whatever an interrupted start left of it.
pub async fn create(operator: &Client, admin: &Client) -> Result<()> {
    let id = json!({ "id": SITE });
    if !operator.graphql::<Value>("query($id: ID!) { site(id: $id) { id } }", &id).await?.is_null() {
        operator.graphql::<Value>("mutation($id: ID!) { removeSite(id: $id) }", &id).await?;
    }
    operator.graphql::<Value>("mutation($id: ID!) { createSite(input: {id: $id}) { id } }", &id).await?;
    admin.graphql::<Value>(include_str!("definitions.graphql"), json!({})).await?;

    let mut random = SmallRng::seed_from_u64(1);
    let products = PRODUCTS.map(|[id, name, price, cost, origin, tags]| {
        let (stock, tags) = (random.random_range(0..60), Vec::from_iter(tags.split(' ')));
        json!({ "_id": id, "name": name, "price": price, "cost": cost, "origin": origin, "tags": tags, "stock": stock })
    });
    let reviews =
        REVIEWS.map(|(product, stars, text)| json!({ "product": product, "stars": stars, "text": text }));
    send(admin, "[Products_Input!]!", "products_insertMany(items: $all)", &products).await?;
    send(admin, "[Reviews_Input!]!", "reviews_insertMany(items: $all)", &reviews).await?;

    let visits = traffic::visits(&mut random);
    let sale = |visit: &traffic::Visit| {
        let [_, name, price, ..] = PRODUCTS[random.random_range(0..PRODUCTS.len())];
        let segments = json!({ "product": name, "country": visit.country });
        json!({ "metric": "sales", "at": visit.end, "user": visit.user, "value": price, "segments": segments })
    };
    let sales = Vec::from_iter(visits.iter().filter(|visit| visit.has_bought).map(sale));
    send(admin, "[EventInput!]!", "recordEvents(events: $all)", &sales).await?;
    traffic::send(admin, &visits).await
}

async fn send(admin: &Client, list_type: &str, field: &str, all: &[Value]) -> Result<()> {
    let mutation = format!("mutation($all: {list_type}) {{ {field} {{ rejected {{ message }} }} }}");
    for some in all.chunks(1000) {
        let outcome: Value = admin.graphql(&mutation, json!({ "all": some })).await?;
        ensure!(outcome["rejected"][0].is_null(), "{}", outcome["rejected"][0]["message"]);
    }
    Ok(())
}
