//! What a page view's request tells about its visitor: whether it is a robot, its device, and its country.

mod agent;
mod country;

pub use self::agent::Agents;
pub use self::country::{Countries, Settings, country_code};
